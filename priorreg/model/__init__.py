"""Describing a model, and binding it to data."""
