import datasets
import huggingface_hub
import pytest

from hf_surg.data import load


@pytest.fixture
def published(write, tmp_path, monkeypatch):
    """Stands in for the download of someone else's dataset, whose one image is a path."""

    def published(image):
        card = write("cache/README.md", "---\nlicense: mit\n---\n")
        rows = datasets.Dataset.from_dict({"image": [str(image)], "caption": ["Cut."]})
        splits = {"train": rows.cast_column("image", datasets.Image())}
        monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: card.parent)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(card.parent))
        monkeypatch.setattr(datasets, "load_dataset", lambda *_: splits)
        return "owner/photos"

    return published


def test_a_foreign_dataset_keeps_its_licence(published, picture):
    data = load(published(picture("cache/a.png")))
    assert (data.origins[0].license, data.has_splits) == ("mit", False)
    assert data.splits["train"]["captions"] == [["Cut."]]


def test_a_foreign_dataset_cannot_name_a_local_image(published, picture, refusal):
    assert "not a file inside the folder" in refusal(published(picture("private.png")))
