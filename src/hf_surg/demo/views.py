"""HTML from templates that escape every value, and the components that show it."""

import base64
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image, ImageOps

from hf_surg.durations import clock

PAGE = Path(__file__).parent / "page"


def percent(share: float) -> str:
    """Rounding never makes the possible look impossible, or the likely certain."""
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def brief(action: str) -> str:
    """One hand's action without the parts that it lacks: "idle, none, none" is "idle"."""
    return re.sub(r"(, none){1,2}$", "", action)


_templates = Environment(
    loader=FileSystemLoader(PAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(percent=percent, clock=clock, brief=brief)


def render(template: str, macro: str, *values: Any, **named: Any) -> str:
    module = _templates.get_template(f"{template}.html.jinja").module
    return str(getattr(module, macro)(*values, **named))


def image_url(image: Image.Image, side: int = 960) -> str:
    """The picture itself as a URL, with no metadata, so that no file need be served."""
    if max(image.size) > side:
        image = ImageOps.contain(image, (side, side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=90, subsampling=0, comment=b"")
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()


def panel(html: str = "", script: str = "panel.js", **options: Any) -> gr.HTML:
    """By default, a click on a button with `data-pick` is a `select` event with its data."""
    code = (PAGE / script).read_text(encoding="utf-8")
    return gr.HTML(html, js_on_load=code, apply_default_css=False, **options)


def listen(
    event: Callable[..., Any], handler: Callable[..., Any], *wiring: Any, **options: Any
) -> None:
    """Wire a handler without Gradio's spinner, which flickers on answers this quick."""
    event(handler, *wiring, show_progress="hidden", **options)
