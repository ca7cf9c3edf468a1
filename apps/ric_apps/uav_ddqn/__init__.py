"""The UAV xApp: a Double DQN that picks each UAV's cell, looking ahead along its flight plan. See docs/uav.md."""
