"""The model card, filled from the record of the training run."""

from pathlib import Path

from hf_surg.training import Trained


def write_model_card(trained: Trained, folder: Path) -> None:
    (folder / "README.md").write_text(f"# A {trained.record.task} model\n", encoding="utf-8")
