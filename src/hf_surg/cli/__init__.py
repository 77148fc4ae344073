"""The `hf-surg` command. Each command imports the library only when it runs, so help is quick."""

import atexit
import gc
import os
import sys

import typer

from hf_surg.cli import demo, embed, evaluate, predict, prepare, push, study, train
from hf_surg.errors import UserError

app = typer.Typer(
    help="Predict a surgeon's next activity, and write the instruction for a picture.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can print local variables, and those hold patient data.
    pretty_exceptions_enable=False,
)
for command in (
    prepare.prepare,
    train.train,
    evaluate.evaluate,
    predict.predict,
    embed.embed,
    embed.collect,
    push.push,
    demo.demo,
):
    app.command()(command)
app.add_typer(study.app, name="study")


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Sweeping the libraries' objects, on import and at exit, would take a quarter of a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="hf-surg")
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
