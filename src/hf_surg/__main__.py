"""`python -m hf_surg`, which is what `accelerate launch -m hf_surg` runs."""

from hf_surg.cli import main

main()
