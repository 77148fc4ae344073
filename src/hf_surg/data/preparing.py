"""Users' files → a folder that `load_dataset` opens."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hf_surg.data.card import dataset_card
from hf_surg.data.loading import Sources, read_sources
from hf_surg.data.mixing import mix
from hf_surg.data.prepared import CARD, LOCAL_NAMES, MANIFEST, PUBLISHABLE, configs_of, write_data
from hf_surg.data.readers.in_memory import anonymous
from hf_surg.data.splits import check_fraction, with_test_split
from hf_surg.data.summary import Summary, summarise
from hf_surg.files import check_output_folder, replacing_folder

_OWN_FILES = (*PUBLISHABLE, LOCAL_NAMES, "data", ".gitignore")


def prepare(
    sources: Sources,
    out: str | os.PathLike[str],
    *,
    test_size: float = 0.2,
    seed: int = 0,
    overwrite: bool = False,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Summary:
    """Write the sources as one dataset, and say what was read.

    Sources that have splits keep them. Of the others, `test_size` is held back for testing.
    """
    out = Path(out)
    check_fraction(test_size)
    check_output_folder(out, marker=MANIFEST, own=_OWN_FILES, overwrite=overwrite)
    parts = [anonymous(part) for part in read_sources(sources, format, columns)]
    ready = [part for part in parts if part.has_splits]
    if unsplit := [part for part in parts if not part.has_splits]:
        ready.append(with_test_split(mix(unsplit), test_size, seed))
    data = mix(ready)
    configs = configs_of(data)
    summary = replace(summarise(data), configs=[config.name for config in configs], out=str(out))
    with replacing_folder(out) as draft:
        content_hash = write_data(data, configs, draft)
        (draft / CARD).write_text(dataset_card(summary, configs, content_hash), encoding="utf-8")
    return summary
