"""Word vectors from a text encoder, which spells out words that no small corpus has."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from hf_surg.errors import UserError

BATCH_SIZE = 256
MAX_PIECES = 64


@torch.inference_mode()
def encode_words(name: str, words: Sequence[str]) -> tuple[int, dict[str, np.ndarray]]:
    """Each word, read alone, as the mean of the encoder's last states."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Expected a vector file or a text encoder, but {name} did not load as an encoder: "
            f"{str(error).splitlines()[0]}"
        ) from error
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    special = set(tokenizer.all_special_ids)
    # Words of one length share a batch, so nothing is padded.
    by_length: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
    for word in words:
        pieces = tokenizer(word, truncation=True, max_length=MAX_PIECES)["input_ids"]
        if set(pieces) - special:  # otherwise the encoder sees only its "unknown" token
            by_length[len(pieces)].append((word, pieces))
    vectors: dict[str, np.ndarray] = {}
    for group in by_length.values():
        for start in range(0, len(group), BATCH_SIZE):
            batch, ids = zip(*group[start : start + BATCH_SIZE], strict=True)
            states = encoder(input_ids=torch.tensor(ids)).last_hidden_state  # (words, pieces, dim)
            vectors.update(zip(batch, states.mean(dim=1).numpy(), strict=True))
    return model.config.hidden_size, vectors
