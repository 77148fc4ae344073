"""The `hf-surg` command."""
