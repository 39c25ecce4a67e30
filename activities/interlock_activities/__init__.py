"""The steps of an action. Each is a compare-and-set on the store, so any may run again."""
