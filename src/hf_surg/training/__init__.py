"""The training path that both models share."""

from hf_surg.training.loop import Fit, Schedule, fit, steps_for
from hf_surg.training.record import RECORD_FILE, Record, Trained
from hf_surg.training.run import Run
from hf_surg.training.settings import override

__all__ = [
    "RECORD_FILE",
    "Fit",
    "Record",
    "Run",
    "Schedule",
    "Trained",
    "fit",
    "override",
    "steps_for",
]
