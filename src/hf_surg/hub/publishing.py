"""Publishing a model or a dataset."""

from pathlib import Path


def push_to_hub(folder: str | Path, repo_id: str, *, public: bool = False) -> str:
    raise NotImplementedError
