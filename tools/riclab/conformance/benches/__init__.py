"""The kit's side of each kind of target: what the checks act through."""
