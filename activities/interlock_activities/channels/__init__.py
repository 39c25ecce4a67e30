"""The ways in which people hear that an action waits for them."""
