"""Benchmarks and slow studies. Run each as `python -m benchmarks.NAME`; it rewrites its table in the docs."""
