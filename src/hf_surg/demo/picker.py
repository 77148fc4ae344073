"""The box that takes a file, a webcam picture or an example.

Gradio's own upload keeps each file in a shared folder, under a name that two visitors can share.
Here the browser holds the file and sends it inside each request, so the server keeps nothing.
"""

import base64
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from hf_surg.demo.views import panel, render
from hf_surg.errors import UserError

MAX_UPLOAD_MB = 32


def picker(what: str, hint: str, suffixes: Sequence[str], **extras: Any) -> gr.HTML:
    """Its `upload` event carries `{name, content}` or `{example}`, and `again` on a resend."""
    html = render("picker", "picker", what, hint, suffixes, MAX_UPLOAD_MB, **extras)
    return panel(html, "picker.js")


def on_upload(box: gr.HTML, handler: Callable[..., Any], choice: gr.Dropdown, outputs: Any) -> None:
    """Call `handler(choice, event)` for each file, and for the same file when `choice` changes."""
    box.upload(handler, choice, outputs, trigger_mode="multiple", show_progress="minimal")
    box.elem_id = f"picker-{box._id}"
    target = f"document.querySelector('#{box.elem_id} .picker')"
    signal = "new CustomEvent('resend', {bubbles: true, detail})"
    choice.input(None, choice, js=f"(detail) => {{ {target}.dispatchEvent({signal}) }}")


def chosen_example(event: gr.EventData) -> int | None:
    return getattr(event, "example", None)


def content_of(event: gr.EventData) -> bytes:
    if event.content is None:
        raise UserError(f"Expected a file of up to {MAX_UPLOAD_MB} MB, found a larger one.")
    return base64.b64decode(event.content)
