"""A dataset on the Hugging Face Hub. This is the only reader that uses the network."""

from dataclasses import replace
from pathlib import Path

import datasets
import huggingface_hub

from hf_surg.data.prepared import CARD, PUBLISHABLE, is_prepared, read_prepared
from hf_surg.data.readers.in_memory import read_datasets
from hf_surg.data.readers.request import Request
from hf_surg.data.schema import OWN_DATA, Data, Origin
from hf_surg.errors import UserError


def _license(card: Path) -> str | None:
    stated = (huggingface_hub.metadata_load(card) or {}).get("license") if card.is_file() else None
    return ", ".join(stated) if isinstance(stated, list) else stated


def read_hub(hub_id: str, config: str | None, request: Request) -> Data:
    try:
        folder = Path(
            huggingface_hub.snapshot_download(
                hub_id, repo_type="dataset", allow_patterns=list(PUBLISHABLE)
            )
        )
        foreign = None if is_prepared(folder) else datasets.load_dataset(hub_id, config)
    except Exception as error:  # The Hub, the network and `datasets` each have their own errors.
        reason = str(error).strip().splitlines()[:1] or [type(error).__name__]
        raise UserError(
            f"Expected {hub_id!r} to be a local path or a dataset on the Hub, but found neither "
            f"({reason[0]}). Check the name, or log in with `hf auth login` if it is private."
        ) from error
    if foreign is not None:
        origin = Origin(hub_id, license=_license(folder / CARD), hub_id=hub_id)
        # `datasets` calls data that has no splits "train".
        source = foreign["train"] if list(foreign) == ["train"] else foreign
        caches = (huggingface_hub.constants.HF_HUB_CACHE, datasets.config.HF_DATASETS_CACHE)
        return read_datasets(source, origin, request, within=caches)
    data = read_prepared(folder, config)
    origins = [
        replace(origin, name=hub_id if origin == OWN_DATA else origin.name, hub_id=hub_id)
        for origin in data.origins
    ]
    return replace(data, origins=origins)
