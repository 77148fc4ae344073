"""What the commands do, as functions."""

from hf_surg.api.folders import load, pipeline, save
from hf_surg.api.predicting import predict
from hf_surg.api.scoring import evaluate
from hf_surg.api.training import train

__all__ = ["evaluate", "load", "pipeline", "predict", "save", "train"]
