"""Statement proofs: pure functions over plain values, for one account and source at a time."""
