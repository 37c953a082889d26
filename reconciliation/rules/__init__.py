"""Matching and the send decision, as pure functions over plain values."""
