"""`predict`: a model's answers for files, folders, videos or a history typed out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from hf_surg import data as hf_data
from hf_surg.api import folders
from hf_surg.errors import UserError

IMAGES_AT_ONCE = 64


def predict(
    model: folders.ModelLike,
    inputs: Sequence[str | Path],
    *,
    every: float = 1.0,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    progress: bool = True,
    **options: Any,
) -> list[dict[str, Any]]:
    """One `{"input", "predictions"}` for each case, image or video frame (`every` so many seconds).

    `options`, such as `top_k`, go to the model's pipeline.
    """
    trained = folders.load(model)
    pipeline = folders.pipeline(trained)
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    is_activity = trained.record.task == "activity"
    if foreign := set(options) & ({"procedure", "abstain"} if is_activity else {"precision"}):
        raise UserError(f"A {pipeline.task} model does not take the option {min(foreign)}.")
    try:
        if is_activity:
            histories = _histories(pipeline.processor, inputs, format, columns)
            return [
                entry | {"predictions": pipeline(steps, **options)} for entry, steps in histories
            ]
        results = []
        images = iter(
            tqdm(_images(inputs, every), "predict", disable=not progress, leave=False, delay=1)
        )
        while batch := list(islice(images, IMAGES_AT_ONCE)):
            answers = pipeline([image for _, image in batch], **options)
            results += [e | {"predictions": a} for (e, _), a in zip(batch, answers, strict=True)]
        return results
    except ValueError as error:
        # The pipelines travel without this package, so they cannot raise its error.
        raise UserError(str(error)) from error


def _histories(
    processor: Any,
    inputs: Sequence[str | Path],
    format: str | None,
    columns: Mapping[str, str] | None,
) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    def unknown(steps: Sequence[Any]) -> list[str]:
        labels = dict.fromkeys(step["label"] for step in steps)
        return [label for label in labels if not processor.id_of(label)]

    # Unlike `Path.exists`, this does not raise on a label too long to be a file's name.
    is_file = [not processor.id_of(str(one)) and os.path.exists(one) for one in inputs]  # noqa: PTH110
    if all(is_file):
        for path in inputs:
            for case in hf_data.read_cases(Path(path), format=format, columns=columns):
                entry = {"input": str(path), "case_id": case["case_id"]}
                yield entry | {"unknown": unknown(case["activities"])}, case["activities"]
        return
    steps = [{"label": str(one)} for one in inputs]
    for label in unknown(steps):
        has_known_word = processor([[label]])["word_ids"].any()
        if any(is_file) or not has_known_word or Path(label).suffix[1:].isalpha():
            close = get_close_matches(label, processor.labels, 3) or processor.labels[:3]
            raise UserError(
                f"Expected either files of cases or a history of activities, but found {label!r}. "
                f"Activities look like: {'; '.join(close)}"
            )
    yield {"input": [step["label"] for step in steps], "unknown": unknown(steps)}, steps


def _images(inputs: Sequence[str | Path], every: float) -> Iterator[tuple[dict[str, Any], Any]]:
    paths = [Path(one).expanduser() for one in inputs]
    if missing := [str(path) for path in paths if not path.exists()]:
        raise UserError(f"Expected images, videos or folders, but found no {', '.join(missing)}.")
    for path in paths:
        if path.suffix.lower() in hf_data.VIDEO_SUFFIXES:
            for seconds, frame in hf_data.video_frames(path, every):
                yield {"input": str(path), "seconds": seconds}, frame
        else:
            for image in hf_data.list_images(path) if path.is_dir() else [path]:
                yield {"input": str(image)}, image
