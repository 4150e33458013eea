"""Saved results. `docs/format.md` describes the format, and `model_records` and `result_records` define it."""
