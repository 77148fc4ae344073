"""Measurements of accuracy and speed. Run them all with `python -m benchmarks`."""
