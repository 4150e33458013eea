"""Judging fits on held-out rows: the splits, the gap and the verdict."""
