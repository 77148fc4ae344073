"""A Space's entry point. `hf-surg push --space` puts hf_surg's wheel and models.json beside it."""

import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main() -> None:
    names = json.loads((HERE / "models.json").read_text(encoding="utf-8"))
    # A Space installs its requirements before its own files arrive, so pip never sees the wheel.
    with tempfile.TemporaryDirectory() as unpacked:
        for wheel in HERE.glob("hf_surg-*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(unpacked)
        sys.path.insert(0, unpacked)
        from hf_surg.demo.server import LOOPBACK, serve

        models = [HERE / name if (HERE / name).is_dir() else name for name in names]
        serve(models, host=os.environ.get("GRADIO_SERVER_NAME", LOOPBACK))


if __name__ == "__main__":
    main()
