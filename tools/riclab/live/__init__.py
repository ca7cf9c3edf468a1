"""The platform on the wall clock: its components one by one, and all of them together."""
