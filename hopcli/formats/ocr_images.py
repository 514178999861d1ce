"""Find and load images for OCR, which needs more resolution and color than a pattern has."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array, to_numeric_array
from hopcli.core.errors import HopcliError, report_decode_errors
from hopcli.core.version import FIGURE_SIGNATURE
from hopcli.formats.binary import IMAGE_SIGNATURE
from hopcli.formats.files import read_bytes, read_first_bytes
from hopcli.formats.images import (
    AXIS_SWAPS,
    convert_strips,
    open_image,
    read_orientation,
    to_grayscale,
)
from hopcli.formats.sources import IMAGE_SUFFIXES, Source, find_sources

type Box = tuple[int, int, int, int]  # left, top, right, bottom

MAX_PIXELS = 4_200_000  # a larger image or crop is downscaled as it is read
DOMINANT_COLOR_FRACTION = 0.5  # an image is tinted if one of R, G and B has more of the weight
_MIN_DOWNSCALE_FACTOR = 1.01
_HEADER_BYTES = 128
# Files with these suffixes are reported as unreadable, and not skipped.
_UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".jxl", ".pdf", ".svg")


@dataclass(frozen=True, eq=False)
class OcrImage:
    """An upright, cropped image, ready for OCR.

    `channels` holds its brightness and, if it is tinted, its brightness in the dominant color:
    a backlit display attenuates the color of its light far more than it attenuates white.
    `box` is the region of the full upright image that the channels show.
    """

    channels: list[Image.Image]
    box: Box

    def compute_bounding_box(self, points: Array) -> list[int]:
        """Return the bounding box, in the full image, of (K, 2) `points` in channel coordinates."""
        top_left, bottom_right = np.array(self.box).reshape(2, 2)
        positions = top_left + points * (bottom_right - top_left) / self.channels[0].size
        positions = positions.clip(top_left, bottom_right)
        return [*map(math.floor, positions.min(axis=0)), *map(math.ceil, positions.max(axis=0))]


def find_images(inputs: Iterable[Any]) -> list[Source]:
    """Return a source for each image in `inputs`: paths, images, arrays, or lists of those.

    Unlike `find_sources`, this skips a directory's other files and hopcli's own figures.
    """
    image_sources = []
    for argument in inputs:
        for item in argument if _is_list_of_inputs(argument) else [argument]:
            sources = find_sources([item], infer_labels=False)
            is_directory = sources[0].path is not None and sources[0].name != str(item)
            if is_directory:
                sources = [source for source in sources if _is_input_image(source)]
            if not sources:
                raise HopcliError(f"{item}: this contains no images; give PNG or JPEG files")
            image_sources += sources
    if not image_sources:
        raise HopcliError("there is nothing to read; give an image or a directory")
    return image_sources


def read_ocr_image(source: Source, crop: Box | None = None) -> OcrImage:
    """Decode the region `crop` of the upright image in `source`, to about `MAX_PIXELS` at most."""
    image = _open_source(source)
    with report_decode_errors("image"):
        orientation = read_orientation(image)
        width, height = image.size[::-1] if orientation in AXIS_SWAPS else image.size
        left, top, right, bottom = crop or (0, 0, width, height)
        if left >= width or top >= height:
            raise HopcliError(
                f"`crop` lies outside this image, {width} wide and {height} tall; move it"
            )
        right = min(right, width)
        bottom = min(bottom, height)
        box = left, top, right, bottom
        factor = math.ceil(math.sqrt((right - left) * (bottom - top) / MAX_PIXELS))

        # The JPEG decoder does part of the downscaling; other decoders ignore `draft`.
        image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
        draft_scale = max(image.size) / max(width, height)
        draft_box = tuple(coordinate * draft_scale for coordinate in box)
        channels = [
            _crop_and_downscale(channel, orientation, draft_box, factor * draft_scale)
            for channel in _extract_channels(image)
        ]
    return OcrImage(channels, box)


def _is_list_of_inputs(argument: Any) -> bool:
    """Return whether `argument` is a list of inputs, as opposed to one input or its pixels."""
    if not isinstance(argument, list | tuple):
        return False
    return not argument or not isinstance(argument[0], list | tuple | Real)


def _is_input_image(source: Source) -> bool:
    """Return whether the file `source` is an image other than a figure that hopcli wrote."""
    assert source.path
    name = source.path.name.lower().removesuffix(".gz")
    has_image_suffix = name.endswith((*IMAGE_SUFFIXES, *_UNSUPPORTED_SUFFIXES))
    try:
        header = read_first_bytes(source.path, _HEADER_BYTES)
    except OSError:
        return has_image_suffix  # the error is reported when the image is read
    is_figure = FIGURE_SIGNATURE.encode() in header
    return not is_figure and (has_image_suffix or bool(IMAGE_SIGNATURE.match(header)))


def _open_source(source: Source) -> Image.Image:
    """Return the file, Pillow image or array in `source` as a Pillow image."""
    if source.content is None:
        return open_image(read_bytes(source.path))
    if isinstance(source.content, Image.Image):
        return open_image(source.content)
    return _convert_array_to_image(to_numeric_array(source.content, "its pixels"))


def _convert_array_to_image(pixels: Array) -> Image.Image:
    """Convert (H, W) or (H, W, C) `pixels`, mapping their range to 0-255 unless it is 8-bit."""
    if not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise HopcliError(
            f"an array of shape {pixels.shape} is not an image; "
            "give (rows, columns) or (rows, columns, 3)"
        )
    if pixels.dtype != np.uint8 or pixels.max() == 1:
        pixels = pixels.astype(np.float32) - float(pixels.min())
        pixels = np.rint(pixels * (255 / (pixels.max() or 1))).astype(np.uint8)
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2:] == (1,) else pixels)


def _extract_channels(image: Image.Image) -> Iterator[Image.Image]:
    """Yield the brightness of `image` and, if it is tinted, that in its dominant color."""
    yield to_grayscale(image)
    if image.mode in ("RGB", "RGBA", "P", "CMYK"):
        sample_size = [min(side, math.isqrt(MAX_PIXELS)) for side in image.size]
        sample = image.resize(sample_size, Image.Resampling.NEAREST).convert("RGB")
        mean_color = np.asarray(sample.resize((1, 1), Image.Resampling.BOX), float)[0, 0]
        color_weights = mean_color**4 + 1
        if color_weights.max() > DOMINANT_COLOR_FRACTION * color_weights.sum():
            matrix = (*color_weights / color_weights.sum(), 0)
            yield convert_strips(image, lambda strip: strip.convert("RGB").convert("L", matrix))


def _crop_and_downscale(
    channel: Image.Image, orientation: Image.Transpose | None, box: tuple[float, ...], factor: float
) -> Image.Image:
    """Crop the upright `channel` to `box`, or to one pixel, and divide its sides by `factor`."""
    upright = channel if orientation is None else channel.transpose(orientation)
    left, top, right, bottom = map(round, box)
    left, top = min(left, upright.width - 1), min(top, upright.height - 1)
    right, bottom = np.clip((right, bottom), (left + 1, top + 1), upright.size).tolist()
    factor = 1 if factor < _MIN_DOWNSCALE_FACTOR else factor
    size = math.ceil((right - left) / factor), math.ceil((bottom - top) / factor)
    return upright.resize(size, Image.Resampling.BOX, (left, top, right, bottom))
