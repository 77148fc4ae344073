"""A Space that starts from its own files: the app, the wheel of hf_surg, and the models."""

import json
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import huggingface_hub

from hf_surg.errors import UserError
from hf_surg.files import shipped
from hf_surg.hub import licences
from hf_surg.hub.contents import CARD, MODEL_FILES, RECORD, Contents, model_contents
from hf_surg.hub.failures import explained
from hf_surg.hub.wheel import build_wheel

REQUIREMENTS = "requirements.txt"
APP_FILES = ("app.py", CARD, REQUIREMENTS)
MODEL_LIST = "models.json"


def space_contents(models: Sequence[str | Path], token: str | None) -> Contents:
    if not models:
        raise UserError("Expected at least one model for the Space, found none.")
    wheel_name, wheel = build_wheel()
    space = Contents(
        "space",
        {**{name: shipped("spaces") / name for name in APP_FILES}, wheel_name: wheel},
        ("hf_surg-*.whl", *(f"models/*/{pattern}" for pattern in MODEL_FILES)),
        reveals=[],
        asks_before_public=False,
    )
    places: list[str] = []
    origins = []
    for source in models:
        name, folder = _locate(source, token)
        model = model_contents(folder)
        place = _free_place(name, places)
        places.append(place)
        space.files |= {f"{place}/{name}": file for name, file in model.files.items()}
        space.staying += [f"{source}/{name}" for name in model.staying]
        space.reveals += [f"{place}: {what}" for what in model.reveals]
        space.asks_before_public |= model.asks_before_public
        if RECORD in model.files:
            origins += licences.all_origins(json.loads(model.read(RECORD)))
    space.files[MODEL_LIST] = json.dumps(places, indent=1).encode()
    space.files[CARD] = _card(space.read(CARD).decode(), licences.licence_of(origins)).encode()
    space.files[REQUIREMENTS] = _with_dependencies(space.read(REQUIREMENTS).decode()).encode()
    return space


def _card(template: str, licence: str) -> str:
    card = huggingface_hub.SpaceCard(template)
    card.data["sdk_version"] = metadata.version("gradio")
    if licences.is_non_commercial(licence):
        card.data["license"] = licence
    return card.content


def _with_dependencies(requirements: str) -> str:
    """A Space runs pip before it has the repo's files, so pip gets only what the wheel needs."""
    needed = [line for line in metadata.requires("hf-surg") or () if "extra ==" not in line]
    return "\n".join([*requirements.splitlines(), *needed]) + "\n"


def _locate(source: str | Path, token: str | None) -> tuple[str, Path]:
    """A model's name and folder. One on the Hub is copied too, so that the Space needs no token."""
    folder = Path(source).expanduser()
    if (
        folder.exists()
        or isinstance(source, Path)
        or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)
    ):
        return folder.resolve().name, folder
    with explained(f"open {source}, which is no folder, as a model on the Hub"):
        copy = huggingface_hub.snapshot_download(source, allow_patterns=[*MODEL_FILES], token=token)
    return folder.name, Path(copy)


def _free_place(name: str, taken: list[str]) -> str:
    place = stem = "models/" + (re.sub(r"[^\w.-]+", "-", name).strip(".-") or "model")
    number = 1
    while place in taken:
        place = f"{stem}-{(number := number + 1)}"
    return place
