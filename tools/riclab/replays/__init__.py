"""Open-loop replay: apps get what a trace holds, through the real RIC, and their controls are compared with its own."""
