"""The dataset card. Its YAML is what makes the folder open with `load_dataset`."""

import re
from collections.abc import Iterable
from typing import Any

import jinja2
import yaml

from hf_surg.data.prepared import Config
from hf_surg.data.summary import Summary
from hf_surg.files import shipped


def markdown_text(value: object) -> str:
    """Users' text on one line, of which Markdown makes no link, tag or table cell."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*_\[\]<>|&#~$@!{}]|:(?=\S)|(?<=www)\.", lambda m: f"&#{ord(m[0])};", text)


def _config(name: str, splits: Iterable[str], content_hash: str) -> dict[str, Any]:
    return {
        "config_name": name,
        # `datasets` keys its cache on this YAML, so without the hash it would return stale rows.
        "description": f"Content {content_hash}",
        "data_files": [{"split": split, "path": f"data/{split}.parquet"} for split in splits],
    }


def _filter(column: str, value: str | None) -> list[Any]:
    # Arrow needs a string beside the null to know the type.
    return [column, "in", [None, ""]] if value is None else [column, "==", value]


def _metadata(summary: Summary, configs: list[Config], content_hash: str) -> dict[str, Any]:
    licenses = list(dict.fromkeys(origin.license or "unknown" for origin in summary.origins))
    synthetic = ["synthetic"] if any(origin.synthetic for origin in summary.origins) else []
    return {
        "license": licenses[0] if len(licenses) == 1 else licenses,
        "task_categories": ["other" if summary.task == "activity" else "image-to-text"],
        "tags": ["hf_surg", "medical", "surgery", *synthetic],
        "configs": [
            _config("default", summary.splits, content_hash) | {"default": True},
            *(
                _config(config.name, config.rows, content_hash)
                | {"filters": [_filter(*pair) for pair in config.where.items()]}
                for config in configs
            ),
        ],
    }


def dataset_card(summary: Summary, configs: list[Config], content_hash: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("model_cards")),
        undefined=jinja2.StrictUndefined,
        finalize=markdown_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    body = environment.get_template("dataset_card.md.jinja").render(data=summary, configs=configs)
    metadata = yaml.safe_dump(_metadata(summary, configs, content_hash), sort_keys=False)
    return f"---\n{metadata}---\n\n{body}"
