"""The checks, one module for each kind of target."""
