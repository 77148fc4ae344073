"""Model cards, and publishing to the Hugging Face Hub."""

from hf_surg.hub.publishing import push_space, push_to_hub

__all__ = ["push_space", "push_to_hub"]
