"""Made-up examples for the quickstart and the tests. A score on them says nothing about surgery."""

from hf_surg.data.synthetic.cases import activities
from hf_surg.data.synthetic.scenes import instructions

__all__ = ["activities", "instructions"]
