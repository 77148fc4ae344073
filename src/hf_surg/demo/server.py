"""Serving the page, with everything switched off that could keep or leak a visitor's data."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_surg.demo.app import build_app
from hf_surg.demo.models import open_models
from hf_surg.demo.picker import MAX_UPLOAD_MB
from hf_surg.demo.survey import open_survey
from hf_surg.demo.views import PAGE
from hf_surg.errors import UserError

LOOPBACK = "127.0.0.1"
# All that the page needs. Gradio's other routes store uploads, serve files and fetch URLs.
_ROUTES = re.compile(
    r"/(config/?|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/.+"
    r"|gradio_api/(startup-events|app_id|info|heartbeat/[^/]+|queue/(join|data)))?"
)
# The browser itself then refuses any other host. Gradio's page needs inline and evaluated scripts.
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
_THEME = gr.themes.Base(
    primary_hue="teal",
    neutral_hue="slate",
    radius_size="md",
    # Gradio serves this font itself; its semi-bold file does not draw Latin text.
    font=[gr.themes.LocalFont("IBM Plex Sans", (400, 700)), gr.themes.Font("sans-serif")],
).set(
    body_background_fill="*neutral_50",
    body_text_color_subdued="*neutral_500",
    block_background_fill_dark="*neutral_900",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_dark="*primary_700",
    block_radius="*radius_lg",
    block_title_text_color="*body_text_color",
    block_title_text_color_dark="*body_text_color",
    block_title_text_weight="600",
    color_accent="*primary_600",
)


class OnlyThePage:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        closed = scope["type"] == "http" and not _ROUTES.fullmatch(scope["path"])
        app = PlainTextResponse("Not found", 404) if closed else self.app
        await app(scope, receive, send_with_policy)


def launch(app: gr.Blocks, port: int | None = None, host: str = LOOPBACK) -> str:
    """Start serving in the background, and return the address."""
    guards = [
        Middleware(OnlyThePage),
        # Base64 adds a third.
        Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_UPLOAD_MB * 1_500_000),
    ]
    if host == LOOPBACK:
        # Otherwise a web page could reach this one by pointing its own name at loopback.
        guards.append(Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]))
    try:
        _, address, _ = app.launch(
            server_name=host,
            server_port=port,
            share=False,
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            mcp_server=False,
            pwa=False,
            num_workers=0,
            footer_links=[],
            state_session_capacity=1000,
            app_kwargs={"middleware": guards},
            theme=_THEME,
            css_paths=PAGE / "style.css",
            favicon_path=PAGE / "icon.svg",
            inline=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise UserError(
            f"Could not listen on {host}, port {port or '7860 or those after it'}. "
            "It may be in use: choose another --port."
        ) from error
    return str(address)


def serve(
    models: Sequence[str | Path] = (),
    *,
    port: int | None = None,
    host: str = LOOPBACK,
    dataset: Any = None,
    ratings: Path = Path("ratings"),
    sample: int = 16,
    seed: int = 0,
) -> None:
    """Run the demo until Ctrl+C. With `dataset`, it has the Rating tab."""
    # Otherwise, after each click, Gradio tabulates all earlier ones for a page that is off.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(10**9))
    opened = open_models(models)
    survey = None
    if dataset is not None:
        mentors = [model for model in opened if model.task == "instruction"]
        survey = open_survey(mentors, dataset, ratings, sample, seed)
        print(f"Rating {len(survey.image_urls)} test images. Answers are saved in {ratings}.")
        print(f"To sum them up: hf-surg demo --summary --ratings {shlex.quote(str(ratings))}")
    app = build_app(opened, survey)
    print(f"The demo is at {launch(app, port, host)} (Ctrl+C stops it).", flush=True)
    app.block_thread()
