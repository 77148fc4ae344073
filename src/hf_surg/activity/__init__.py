"""The next-activity model."""
