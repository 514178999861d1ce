"""Decode images. Pattern input and OCR input both use this decoder."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from hopcli.core import limits
from hopcli.core.arrays import Array
from hopcli.core.errors import HopcliError, report_decode_errors
from hopcli.formats.binary import IMAGE_SIGNATURE

# EPS is excluded because its plugin runs Ghostscript.
PILLOW_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF")
MAX_SIDE = 1_600  # `decode_grayscale` downscales larger images
STRIP_PIXELS = 2**20  # images are converted in strips of this size, which bounds the memory
_MAX_SIGNATURES = 32  # at most this many signatures within a file are tried as further images
_WHITE_16_BIT = 65_535
_NEAR_WHITE = 240
_HALF_OPAQUE = 128
_EXIF_ORIENTATION_TAG = 0x112
# The transpositions that undo the EXIF orientations 2 to 8. The last four swap the axes.
_NAMES = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90"
_TRANSPOSITIONS = {tag: Image.Transpose[name] for tag, name in enumerate(_NAMES.split(), 2)}
AXIS_SWAPS = tuple(_TRANSPOSITIONS.values())[3:]


def open_image(content: bytes | Image.Image) -> Image.Image:
    """Return an image that the caller may modify, from a file's bytes or a Pillow image.

    A Pillow image is copied. Of a file only the header is decoded, to check the format, the
    size and the frame count.
    """
    with report_decode_errors("image"):
        if not isinstance(content, bytes):
            return content.copy()
        size_hint = "downscale the image"
        try:
            image = Image.open(io.BytesIO(content), formats=PILLOW_FORMATS)
        except Image.DecompressionBombError:
            raise HopcliError(
                f"it exceeds the limit of {limits.MAX_IMAGE_PIXELS:,} pixels; {size_hint}"
            ) from None
        except UnidentifiedImageError:
            raise HopcliError(
                "the image format is unsupported, or the file is corrupt; save it as PNG"
            ) from None
        limits.check_limit(image.width * image.height, limits.MAX_IMAGE_PIXELS, "pixels", size_hint)
        if _has_several_images(image, content):
            raise HopcliError("it has several frames, pages or images; give each as its own file")
        return image


def decode_grayscale(image: Image.Image) -> Array:
    """Return `image` as an upright (H, W) uint8 array with sides of at most `MAX_SIDE`."""
    with report_decode_errors("image"):
        image.draft("L", (MAX_SIDE // 4, MAX_SIDE // 4))  # a JPEG decodes faster at reduced scale
        grayscale = to_grayscale(image)
        grayscale = _downscale_image(grayscale, MAX_SIDE)
        orientation = read_orientation(image)
        return np.asarray(grayscale if orientation is None else grayscale.transpose(orientation))


def read_orientation(image: Image.Image) -> Image.Transpose | None:
    """Return the transposition that makes `image` upright. Pillow applies that of a TIFF itself.

    `ImageOps.exif_transpose` is avoided because it fails if any other tag is malformed.
    """
    if image.format == "TIFF":
        return None
    return _TRANSPOSITIONS.get(image.getexif().get(_EXIF_ORIENTATION_TAG, 1))


def to_grayscale(image: Image.Image) -> Image.Image:
    """Return the 8-bit brightness of `image`, composited on a white background."""
    if image.mode.startswith(("I", "F")):
        return _rescale_to_8_bit(image)
    if not image.has_transparency_data:
        gray = convert_strips(image, lambda strip: strip.convert("L"))
        is_mask = gray.getextrema() == (0, 1)
        return gray.point(lambda value: 255 * bool(value)) if is_mask else gray
    gray = convert_strips(image, _composite_on_white)
    opacities = (_extract_alpha(strip).histogram() for _, strip in _split_strips(image))
    is_white = not any(gray.histogram()[: _NEAR_WHITE + 1])
    if not (is_white and any(any(counts[:_HALF_OPAQUE]) for counts in opacities)):
        return gray
    del gray  # a white foreground would be invisible, so draw it in black
    return convert_strips(image, lambda strip: ImageOps.invert(_extract_alpha(strip)))


def convert_strips(
    image: Image.Image, convert: Callable[[Image.Image], Image.Image]
) -> Image.Image:
    """Return the 8-bit image that results from calling `convert` on each strip of `image`."""
    result = Image.new("L", image.size)
    for top, strip in _split_strips(image):
        result.paste(convert(strip), (0, top))
    return result


def downscale_grayscale(grayscale: Array, max_side: int) -> Array:
    """Downscale the (H, W) array `grayscale` so that neither side exceeds `max_side`."""
    if max(grayscale.shape) <= max_side:
        return grayscale
    return np.asarray(_downscale_image(Image.fromarray(grayscale), max_side))


def _downscale_image(image: Image.Image, max_side: int) -> Image.Image:
    """Return `image` with no side over `max_side`. `Image.thumbnail` can round a side to 0."""
    scale = min(max_side / max(image.size), 1)
    width, height = (max(round(side * scale), 1) for side in image.size)
    return image.resize((width, height), Image.Resampling.BOX, reducing_gap=2.0)


def _has_several_images(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Return whether `image` has several frames, or its file `data` has another file appended."""
    is_jpeg = image.format in ("JPEG", "MPO")
    if not is_jpeg and getattr(image, "is_animated", False):
        return True
    # A camera declares the previews and gain maps that it appends in the "mp" segment.
    allowed_count = getattr(image, "n_frames", 2) - 1 if "mp" in image.info else 0
    header_end = image.fp.tell() if is_jpeg and image.fp else 1  # the header may hold thumbnails
    for match in islice(IMAGE_SIGNATURE.finditer(data, header_end), _MAX_SIGNATURES):
        if is_jpeg:
            allowed_count -= data.endswith(b"\xff\xd9", 0, match.start())  # the end marker
            continue
        with suppress(Exception):  # the match is a thumbnail or a coincidence
            Image.open(io.BytesIO(data[match.start() :]), formats=PILLOW_FORMATS)
            Image.open(io.BytesIO(data[: match.start()]), formats=PILLOW_FORMATS).load()
            return True
    return allowed_count < 0


def _split_strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    """Yield the top row's index and the pixels of each horizontal strip of `image`."""
    row_count = STRIP_PIXELS // (image.width or 1) or 1
    for top in range(0, image.height, row_count):
        yield top, image.crop((0, top, image.width, min(top + row_count, image.height)))


def _extract_alpha(image: Image.Image) -> Image.Image:
    return image.convert("RGBA").getchannel("A")


def _composite_on_white(image: Image.Image) -> Image.Image:
    gray, alpha = image.convert("RGBA").convert("LA").split()
    return Image.composite(gray, Image.new("L", image.size, 255), alpha)


def _rescale_to_8_bit(image: Image.Image) -> Image.Image:
    """Map the range of an integer or float `image` to 0-255, where `convert("L")` would clip."""

    def read_values(strip: Image.Image) -> Array:
        values = np.nan_to_num(np.asarray(strip, np.float32))
        return np.where(values == image.info.get("transparency"), _WHITE_16_BIT, values)

    def rescale_strip(strip: Image.Image) -> Image.Image:
        values = (read_values(strip) - low) * (255 / (high - low))
        return Image.fromarray(values.clip(0, 255).round().astype(np.uint8))

    strips = (read_values(strip) for _, strip in _split_strips(image))
    extremes = np.array([(values.min(), values.max()) for values in strips])
    low, high = (extremes.min(), extremes.max()) if np.ptp(extremes) else (0, _WHITE_16_BIT)
    return convert_strips(image, rescale_strip)
