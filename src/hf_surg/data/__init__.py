"""Users' files in, datasets of one of two schemas out."""

from hf_surg.data import splits, synthetic
from hf_surg.data.schema import Data, Origin, Task, fingerprints, image_bytes

__all__ = ["Data", "Origin", "Task", "fingerprints", "image_bytes", "splits", "synthetic"]
