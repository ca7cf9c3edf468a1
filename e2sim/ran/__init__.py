"""The radio access network: movement, channel, measurement and the handover procedure."""
