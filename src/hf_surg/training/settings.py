"""Users' overrides of a preset's settings, checked by name and type."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from hf_surg.errors import UserError

Settings = TypeVar("Settings")


def override(presets: Mapping[str, Settings], preset: str, changes: Mapping[str, Any]) -> Settings:
    """The preset's dataclass with `changes` applied. Values may be text, as `--set` gives them.

    Declare bounds on the fields with pydantic's types, such as `PositiveInt`.
    """
    if preset not in presets:
        raise UserError(f"Expected the preset {' or '.join(presets)}, found {preset!r}.")
    defaults: Any = presets[preset]
    values = asdict(defaults)
    if unknown := sorted(set(changes) - set(values)):
        raise UserError(
            f"The {preset} preset has no setting {unknown[0]!r}. Use one of: {', '.join(values)}."
        )
    try:
        settings: Settings = TypeAdapter(type(defaults)).validate_python({**values, **changes})
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][0] if problem["loc"] else "settings"
        raise UserError(f"{name}: {problem['msg']}, found {problem['input']!r}.") from error
    return settings
