import json
import subprocess
import sys

import pytest

from hf_surg import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `hf-surg`, and return its exit code, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hf-surg", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("task", ["activity", "instruction"])
def test_files_become_a_scored_model(command, task, tiny_runs, image_folder, tmp_path):
    source, settings = tiny_runs[task]
    data, model = tmp_path / "data", tmp_path / "model"
    assert command("prepare", source, "--out", data)[0] == 0
    code, printed, _ = command(
        "train", data, "--out", model, *(f"--set={name}={to}" for name, to in settings.items())
    )
    assert (code, f"Trained the default {task} model" in printed) == (0, True)
    assert "baselines: " in command("evaluate", model, data)[1]
    assert json.loads(command("evaluate", model, data, "--json")[1])["task"] == task

    asked = ["open skin"] if task == "activity" else [image_folder / "0.png", "--no-abstain"]
    (result,) = json.loads(command("predict", model, *asked, "--top-k", 2, "--json")[1])
    lines = command("predict", model, *asked, "--top-k", 2)[1].splitlines()[1:]
    for entry, line in zip(result["predictions"], lines, strict=True):
        assert entry.get("label", entry.get("generated_text")) in line


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "best"], "default or paper"),
        (["--set", "epochs"], "NAME=VALUE"),
        (["--set", "epochs=many"], "epochs"),
        (["--column", "case_id=Patient"], "Patient"),
        (["--from", "absent"], "no such folder"),
        (["--embeddings", "absent.bin"], "absent.bin"),
    ],
)
def test_a_mistake_exits_2_with_a_message(command, cases_csv, tmp_path, options, message):
    code, printed, errors = command("train", cases_csv, "--out", tmp_path / "model", *options)
    assert (code, printed) == (2, "")
    assert message in errors
    assert not any(tmp_path.iterdir())


def test_text_cannot_drive_the_terminal(command, tiny_models):
    printed = command("predict", tiny_models["activity"], "open \x1b[2J\x9b2J skin")[1]
    assert "2J" in printed
    assert not {"\x1b", "\x9b"} & set(printed)


def test_help_loads_no_heavy_library_and_importing_changes_no_setting():
    script = (
        "import os, sys; before = dict(os.environ); import hf_surg.cli;"
        "hf_surg.cli.app(['--help'], standalone_mode=False);"
        "assert not {'torch', 'transformers', 'datasets', 'numpy'} & set(sys.modules);"
        "assert before == dict(os.environ)"
    )
    assert "predict" in subprocess.check_output([sys.executable, "-c", script], text=True)
