"""Everything that touches the outside world for an action. `registry` is the way in."""
