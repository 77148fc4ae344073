import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from hf_surg.data import load, read_cases
from hf_surg.errors import UserError

# Each example writes over the same files, so one temporary folder serves them all.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def picture(tmp_path):
    """Saves a small picture, each in another colour."""
    saved = []

    def picture(name, **options):
        saved.append(path := tmp_path / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 6), (len(saved) * 10, 90, 40)).save(path, **options)
        return path

    return picture


@pytest.fixture
def timeline():
    """Each case's (label, start, end)."""

    def timeline(source, **options):
        return {
            case["case_id"]: [(a["label"], a["start"], a["end"]) for a in case["activities"]]
            for case in read_cases(source, **options)
        }

    return timeline


@pytest.fixture
def labels(timeline):
    def labels(source, **options):
        cases = timeline(source, **options).items()
        return {name: [label for label, _, _ in steps] for name, steps in cases}

    return labels


@pytest.fixture
def refusal():
    """The message with which a source is refused."""

    def refusal(source, **options):
        with pytest.raises(UserError) as caught:
            load(source, **options)
        return str(caught.value)

    return refusal
