"""Comparing fits: the verdict, sweeps, and the analysis of overfitting."""
