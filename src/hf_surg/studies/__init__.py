"""The papers' experiments, run on any data, and their reports."""
