"""Import this to open hf_surg's models with the Auto classes and `transformers.pipeline`."""

from hf_surg.activity import registration as activity
from hf_surg.caption import registration as caption

activity.register()
caption.register()
