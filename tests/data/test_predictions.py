import pytest

from hf_surg.data import load, read_predictions
from hf_surg.errors import UserError


@pytest.fixture
def predictions(write, picture):
    rows = "".join(f"images/{picture(f'images/{name}.png').name},Cut.\n" for name in "abc")
    data = load(write("metadata.csv", "file_name,text\n" + rows))
    return lambda text: read_predictions(write("theirs.csv", text), data, "train")


@pytest.mark.parametrize(
    "text",
    [
        "prediction\nx\n\n'=z\n",
        "file_name,text\nc.png,'=z\na.png,x\nb.png,\n",
        "image,caption\nD:\\images\\c.png,=z\nimages/a.png,x\n./images/b.png,\n",
    ],
)
def test_predictions_line_up_by_order_or_name(predictions, text):
    assert predictions(text) == ["x", "", "=z"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("text\nx\n", "expected 3 predictions"),
        ("file_name,text\na.png,x\n", "images/b.png, images/c.png"),
        ("file_name,text\na.png,x\na.png,y\n", "row 3"),
        ("score\n1\n", "a column named text"),
    ],
)
def test_predictions_that_do_not_line_up_are_refused(predictions, text, cause):
    with pytest.raises(UserError, match=cause):
        predictions(text)
