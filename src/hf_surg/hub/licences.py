"""The licence that a model takes from its data."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

# Stands for the data of a model that was saved without its record.
UNRECORDED = {"license": None, "hub_id": None, "synthetic": False}


def all_origins(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every dataset in a model: those of its own run, and of each model before it."""
    runs = (record, *record["lineage"])
    return [origin for run in runs for origin in run["datasets"] or [UNRECORDED]]


def is_non_commercial(licence: str) -> bool:
    return bool(re.search(r"\bnc\b|non-?commercial", licence))


def licence_of(origins: Iterable[Mapping[str, Any]]) -> str:
    """The Hub's id for the strictest of the datasets' licences."""
    licences = {
        "-".join(licence.lower().split())
        for origin in origins
        for licence in (origin.get("license") or "unknown").split(",")
    }
    if restricted := sorted(filter(is_non_commercial, licences)):
        return max(restricted, key=lambda licence: ("-nd" in licence, "-sa" in licence))
    if not licences or "unknown" in licences:
        return "unknown"
    return licences.pop() if len(licences) == 1 else "other"
