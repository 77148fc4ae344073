"""Images to pixels and text to word ids: the one conversion for training and prediction."""

import io
import os
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import regex
import torch
from PIL import ExifTags, Image, UnidentifiedImageError
from transformers import BatchFeature, ProcessorMixin

from .configuration_daisi import (
    END,
    FORMAT_VERSION,
    PAD,
    SPECIAL_TOKENS,
    START,
    UNKNOWN,
    PrivateByDefault,
)

WORD = regex.compile(r"[\p{L}\p{N}\p{M}]+")
MAX_PIXELS = 80_000_000
# Pillow knows more, but some of them, such as EPS, start another program.
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF", "JPEG2000")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def words_of(text: str) -> list[str]:
    """Lower-cased runs of letters, digits and combining marks."""
    return WORD.findall(unicodedata.normalize("NFC", text.lower()))


def read_image(source: Any) -> Image.Image:
    """An upright 8-bit RGB image from a path, bytes, a PIL image, an array or a dataset's cell."""
    name = "the image"
    if isinstance(source, dict) and (source.get("bytes") or source.get("path")):
        name = source.get("path") or name
        source = source.get("bytes") or source["path"]
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if regex.match(r"\w{2,}://|data:", name):
            raise ValueError(
                f"Expected an image file, found the URL {name[:80]}. Download it first."
            )
    try:
        image = _open(source)
        if not 0 < image.width * image.height <= MAX_PIXELS:
            raise Image.DecompressionBombError
        image.load()
        turn = _turn_upright(image)
        image = _to_rgb(image)
    except UnidentifiedImageError as error:
        raise ValueError(f"Could not read {name}: expected one of {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise ValueError(
            f"Expected {name} to have 1 to {MAX_PIXELS:,} pixels. Resize it."
        ) from error
    except (OSError, SyntaxError, EOFError, ValueError) as error:
        raise ValueError(f"Could not read {name}: {error}") from error
    if turn is not None:
        image = image.transpose(turn)
        image.info = {}  # or a second reading would turn it again
    return image


def _open(source: Any) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, bytes | bytearray):
        return Image.open(io.BytesIO(source), formats=FORMATS)
    if isinstance(source, str | os.PathLike):
        return Image.open(source, formats=FORMATS)
    if isinstance(source, torch.Tensor):
        source = (
            source.detach().cpu().float().numpy()
            if source.is_floating_point()
            else source.cpu().numpy()
        )
    if not isinstance(source, np.ndarray):
        raise ValueError(
            f"expected a path, bytes, PIL image or array, found {type(source).__name__}."
        )
    if source.ndim == 3 and source.shape[0] <= 4 < source.shape[2]:
        source = source.transpose(1, 2, 0)
    if (
        source.dtype.kind not in "buif"
        or not source.size
        or source.ndim not in (2, 3)
        or np.atleast_3d(source).shape[2] > 4
    ):
        raise ValueError(
            f"expected an array (height, width[, 1 to 4]), found {source.dtype} {source.shape}."
        )
    return Image.fromarray(_to_8_bits(source[..., 0] if source.shape[2:] == (1,) else source))


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    try:
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Pillow raises many kinds for a corrupt tag, and the pixels are still good.
        return None


def _to_8_bits(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise ValueError("it holds NaN or infinite values.")
    # Scanners keep 10 or 12 bits in a 16-bit file, which would look black on the full scale.
    scales = [scale for scale in (1, 255, 1023, 4095, 65535) if low >= 0 and high <= scale]
    black, white = (0.0, scales[0]) if scales else (low, max(high, low + 1e-6))
    return np.rint((values.astype(np.float32) - black) * (255 / (white - black))).astype(np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        image = Image.fromarray(_to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


class DaisiProcessor(PrivateByDefault, ProcessorMixin):
    """Prepares images and instructions, and holds the text side of the model's memory.

    `size` is the (width, height) that the encoder takes. `detail`, if set, is a size that larger
    images are first reduced to. `instructions` and `procedures` are what the memory points into.
    """

    _auto_class = "AutoProcessor"

    def __init__(
        self,
        vocabulary: Sequence[str] = (),
        instructions: Sequence[str] = (),
        procedures: Sequence[str] = (),
        size: Sequence[int] = (224, 224),
        detail: Sequence[int] | None = None,
        mean: Sequence[float] = (0.5, 0.5, 0.5),
        std: Sequence[float] = (0.5, 0.5, 0.5),
        format_version: int = FORMAT_VERSION,
    ) -> None:
        super().__init__()
        self.vocabulary = list(vocabulary)
        self.instructions = list(instructions)
        self.procedures = list(procedures)
        self.size = list(size)
        self.detail = list(detail) if detail else None
        self.mean = list(mean)
        self.std = list(std)
        self.format_version = format_version

    def __call__(
        self,
        images: Any = None,
        text: str | Sequence[str] | None = None,
        return_tensors: str = "pt",
    ) -> BatchFeature:
        """`pixel_values` for images; `input_ids`, `attention_mask` and `labels` for text."""
        batch = {}
        if images is not None:
            images = images if isinstance(images, list | tuple) else [images]
            batch["pixel_values"] = torch.stack([self.pixels(image) for image in images])
        if text is not None:
            ids = self.encode([text] if isinstance(text, str) else text)
            batch["input_ids"] = ids
            batch["attention_mask"] = (ids != PAD).long()
            batch["labels"] = ids.masked_fill(ids == PAD, -100)
        return BatchFeature(batch, tensor_type=return_tensors)

    @property
    def image_settings(self) -> dict[str, Any]:
        """Everything that decides an image's pixels."""
        return {"size": self.size, "detail": self.detail, "mean": self.mean, "std": self.std}

    def pixels(self, source: Any) -> torch.Tensor:
        """(3, height, width). The whole picture is kept: tools enter at the edges."""
        image = read_image(source)
        sizes = [tuple(map(min, self.detail, image.size))] if self.detail else []
        for width, height in [*sizes, self.size]:
            image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
        values = np.asarray(image, dtype=np.float32).transpose(2, 0, 1) / 255
        mean, std = np.array([self.mean, self.std], dtype=np.float32)[..., None, None]
        return torch.from_numpy(np.ascontiguousarray((values - mean) / std))

    def encode(self, texts: Iterable[str]) -> torch.Tensor:
        """(texts, longest + 2): START, the words, END, then padding."""
        rows = [
            torch.tensor([START, *(self._ids.get(word, UNKNOWN) for word in words_of(text)), END])
            for text in texts
        ]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)

    def decode(self, token_ids: Any, skip_special_tokens: bool = True) -> str:
        """The words of these ids. Special tokens have no spelling, so none is ever shown."""
        ids = torch.as_tensor(token_ids).tolist()
        return " ".join(self.vocabulary[i - SPECIAL_TOKENS] for i in ids if i >= SPECIAL_TOKENS)

    def batch_decode(self, sequences: Any, skip_special_tokens: bool = True) -> list[str]:
        return [self.decode(ids) for ids in sequences]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.vocabulary, start=SPECIAL_TOKENS)}

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each training instruction as it was first written, by its words."""
        return {" ".join(words_of(text)): text for text in reversed(self.instructions)}
