"""The near-RT RIC, its transport and the SDK."""
