"""From cases to a trained next-activity model, in either preset."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from datasets import Dataset

from hf_surg.activity import recipe_ensemble, recipe_paper, transfer
from hf_surg.activity.building import build_model, build_processor
from hf_surg.activity.cases import Encoded, cases_of
from hf_surg.activity.modeling_activity import ActivityLSTMForNextActivity
from hf_surg.activity.settings import PRESETS
from hf_surg.embeddings import WordVectors
from hf_surg.errors import UserError
from hf_surg.training import Record, Run, Trained, override


def words_of(dataset: Dataset) -> list[str]:
    """The words that training on these cases looks up in word vectors."""
    return build_processor(cases_of(dataset), None).words


def train(
    train: Dataset,
    validation: Dataset | None,
    *,
    preset: str,
    settings: Mapping[str, Any],
    run: Run,
    vectors: WordVectors | None = None,
    source: Trained | None = None,
) -> Trained:
    asked = {**settings, "word_size": vectors.dim} if vectors else dict(settings)
    if source:
        asked |= transfer.inherited_sizes(source, preset, asked)
    chosen: Any = override(PRESETS, preset, asked)
    if chosen.freeze_embeddings and not (vectors or source):
        raise UserError("There are no word vectors to freeze. Pass --embeddings as well.")
    all_cases = cases_of(train)
    cases = [case for case in all_cases if len(case["activities"]) > 1]
    if not cases:
        raise UserError("Expected a training case with two activities or more, found none.")

    inherits = source is not None and preset == "default"
    processor = build_processor(all_cases, source.processor if source and inherits else None)
    encoded, held = (
        [Encoded.of(c, processor) for c in side] for side in (cases, cases_of(validation))
    )
    record = Record("activity", preset, run.seed, asdict(chosen))
    record.counts = {
        "cases": len(all_cases),
        "activities": sum(len(case["activities"]) for case in all_cases),
        "labels": len(processor.labels),
    }
    record.lineage = transfer.lineage(source, chosen) if source else []
    if vectors:
        record.embeddings = {
            "name": vectors.name,
            "dim": vectors.dim,
            "frozen": chosen.freeze_embeddings,
            "found": [word for word in processor.words if word in vectors.vectors],
            "missing": [word for word in processor.words if word in vectors.missing],
        }

    counted = [Encoded.of(case, processor) for case in all_cases if len(case["activities"]) == 1]

    def build(**shape: Any) -> ActivityLSTMForNextActivity:
        torch.manual_seed(run.seed)
        families = 1 + inherits
        return build_model(
            processor, encoded + counted, chosen, vectors, source, num_families=families, **shape
        )

    recipe: Any = recipe_paper if preset == "paper" else recipe_ensemble
    return Trained(
        recipe.train(build, processor, encoded, held, chosen, run, record), processor, record
    )
