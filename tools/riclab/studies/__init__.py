"""Studies: many runs, planned as a grid, saved as they finish, and repeatable."""
