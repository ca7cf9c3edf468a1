"""Carries out lockstep runs: in this process, in worker processes, or spread over several."""
