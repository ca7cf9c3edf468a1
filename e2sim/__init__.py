"""The E2 simulator: a RAN model that knows no messaging, and an E2 agent on top."""
