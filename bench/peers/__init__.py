"""Runs tenon beside its peers: `compare` for speed, `conform` for equal results."""
