"""Links and clocks: how components that only take and give messages are connected and driven."""
