"""The configuration of the next-activity model."""

import math
from typing import Any

from transformers import PreTrainedConfig

TASK = "next-activity-prediction"
FORMAT_VERSION = 1


class ActivityLSTMConfig(PreTrainedConfig):
    """Sizes of the network, and what validation chose. The activities are in `id2label`."""

    model_type = "activity_lstm"
    _auto_class = "AutoConfig"

    preset: str = "default"
    format_version: int = FORMAT_VERSION

    num_words: int = 1
    num_parts: int = 0
    num_ngrams: int = 0
    words_per_activity: int = 15
    parts_per_activity: int = 0

    word_size: int = 64
    hidden_size: int = 128
    dropout: float = 0.4
    freeze_embeddings: bool = False

    # The paper's network reads this many past activities.
    window: int = 50

    # The default network is an ensemble. After a transfer it has a second family of members,
    # which started from the source model.
    activity_size: int = 64
    members_per_family: int = 1
    num_families: int = 1
    timed: bool = False

    # Shares of each family of members, then of the counts, then of the source's counts.
    blend: list[float] | None = None
    temperature: float = 1.0
    # Pairs of [precision, the least score at which validation reached it].
    precision_thresholds: list[list[float]] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has format {self.format_version}, and this code reads up to "
                f"{FORMAT_VERSION}. Upgrade hf_surg."
            )
        if self.preset not in ("default", "paper"):
            raise ValueError(f"Expected the preset default or paper, found {self.preset!r}.")
        super().__post_init__(**kwargs)
        self.custom_pipelines = {
            TASK: {"impl": "pipeline_activity.NextActivityPipeline", "pt": ["AutoModel"]}
        }

    def threshold_for(self, precision: float) -> float:
        """The least score to answer at; infinite where validation never reached the precision."""
        reached = self.precision_thresholds or []
        return min((score for level, score in reached if level >= precision), default=math.inf)
