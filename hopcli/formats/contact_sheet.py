"""Write patterns as a PNG or PBM contact sheet, and read such a sheet back exactly.

A contact sheet tiles the patterns in rows, one cell apart. Its JSON metadata has the keys `grid`
(the shape of a pattern), `across` (patterns per row), `labels` and `check` (a CRC of the pixels).
"""

import io
import json
import math
import re
from typing import Any
from zlib import crc32

import numpy as np
from PIL import Image
lazy from PIL.PngImagePlugin import PngInfo

from hopcli.core import limits
from hopcli.core.arrays import Array, Shape, to_bipolar
from hopcli.core.errors import HopcliError, emit_warning, report_decode_errors
from hopcli.core.patterns import Patterns
from hopcli.formats.images import to_grayscale
from hopcli.formats.raw import RawPatterns
from hopcli.imaging.pixel_grid import GridSampler, is_mid_gray

METADATA_KEY = "hopcli"  # the PNG text key, or the first word of the PBM comment
MAX_CELL_SIDE = 20  # PNG pixels per pattern pixel
MAX_UPSCALED_SIDE = 4_000
MIN_TILES_PER_ROW = 10
# Indexed by state: 0 is unknown, 1 is foreground and -1 is background.
_BRIGHTNESS_BY_STATE = np.array([128, 0, 255], np.uint8)
_PBM_METADATA = re.compile(rf"P[14]\s# {METADATA_KEY} (.*)".encode())


def encode_png(patterns: Patterns) -> bytes:
    """Return a PNG file that shows `patterns`, upscaled, with unknown pixels in mid-gray."""
    sheet, metadata = _build_sheet(patterns)
    height, width = sheet.shape
    scale = max(min(MAX_CELL_SIDE, MAX_UPSCALED_SIDE // max(height, width)), 1)
    is_binary = sheet.all()
    image = Image.fromarray(sheet < 0 if is_binary else _BRIGHTNESS_BY_STATE[sheet])
    image = image.resize((width * scale, height * scale), Image.Resampling.NEAREST)
    png_info = PngInfo()
    png_info.add_text(METADATA_KEY, metadata)
    stream = io.BytesIO()
    image.save(stream, "PNG", pnginfo=png_info)
    return stream.getvalue()


def encode_pbm(patterns: Patterns) -> bytes:
    """Return a binary PBM file that shows `patterns`, which must have no unknown pixels."""
    sheet, metadata = _build_sheet(patterns)
    if not sheet.all():
        raise HopcliError("PBM has no gray for unknown pixels; write .png or .txt")
    height, width = sheet.shape
    header = f"P4\n# {METADATA_KEY} {metadata}\n{width} {height}\n"
    return header.encode() + np.packbits(sheet > 0, axis=1).tobytes()


def read_contact_sheet(image: Image.Image, data: bytes) -> RawPatterns | None:
    """Return the patterns in `image`, which was opened from the file content `data`.

    Return None if it has no metadata, or was edited so that the metadata no longer describes it.
    """
    with report_decode_errors("image"):
        comment = _PBM_METADATA.match(data)
        metadata = comment[1] if comment else image.info.get(METADATA_KEY)
        if not metadata:
            return None
        return _extract_patterns(np.asarray(to_grayscale(image)), json.loads(metadata))


def _build_sheet(patterns: Patterns) -> tuple[Array, str]:
    """Return the tiled states of `patterns` as one 2-D array, and its metadata as JSON."""
    pattern_count = len(patterns)
    tile_height = patterns.shape[0] + 1  # a tile includes the gap below it and to its right
    tile_width = patterns.shape[1] + 1
    tiles_per_row = min(pattern_count, max(MIN_TILES_PER_ROW, math.isqrt(pattern_count)))
    tile_row_count = math.ceil(pattern_count / tiles_per_row)
    tile_count = tile_row_count * tiles_per_row
    limits.check_limit(
        tile_count * tile_height * tile_width, limits.MAX_IMAGE_PIXELS, "pixels", "write .npy"
    )
    padding = ((0, tile_count - pattern_count), (0, 1), (0, 1))
    tiles = np.pad(patterns.pixels, padding, constant_values=-1)
    tiles = tiles.reshape(tile_row_count, tiles_per_row, tile_height, tile_width)
    sheet = tiles.swapaxes(1, 2).reshape(tile_row_count * tile_height, -1)
    metadata = {
        "grid": patterns.shape,
        "across": tiles_per_row,
        "labels": list(patterns.labels),
        "check": crc32(patterns.pixels.tobytes()),
    }
    return sheet[:-1, :-1], json.dumps(metadata)


def _extract_patterns(grayscale: Array, metadata: dict[str, Any]) -> RawPatterns | None:
    """Cut the (H, W) image `grayscale` into patterns, or return None if `metadata` is stale."""
    row_count, column_count = metadata["grid"]
    tiles_per_row = metadata["across"]
    labels = metadata["labels"]
    tile_row_count = math.ceil(len(labels) / tiles_per_row)
    sheet_shape = tile_row_count * (row_count + 1) - 1, tiles_per_row * (column_count + 1) - 1
    scale = grayscale.shape[0] / sheet_shape[0]
    width_error = abs(grayscale.shape[1] - scale * sheet_shape[1])
    if min(row_count, column_count, scale) < 1 or width_error > scale / 2:
        return None

    sheet = np.pad(_sample_cell_centers(grayscale, sheet_shape), ((0, 1), (0, 1)))
    tiles = sheet.reshape(tile_row_count, row_count + 1, tiles_per_row, column_count + 1)
    tiles = tiles.swapaxes(1, 2)[:, :, :-1, :-1]
    bitmaps = tiles.reshape(-1, row_count, column_count)[: len(labels)]
    if metadata.get("check") != crc32(bitmaps.tobytes()):
        is_edited = "check" in metadata  # metadata without a checksum cannot show an edit
        if not GridSampler(grayscale).matches_grid(sheet_shape) or (is_edited and len(labels) == 1):
            return None
        if is_edited:
            emit_warning("A contact sheet of patterns was edited; its labels may be wrong.")
    return RawPatterns("bitmap", bitmaps, [str(label) for label in labels])


def _sample_cell_centers(grayscale: Array, grid_shape: Shape) -> Array:
    """Return the state at the center of each cell of a `grid_shape` grid over `grayscale`."""
    centers = [
        ((np.arange(cell_count) + 0.5) * side / cell_count).astype(int)
        for cell_count, side in zip(grid_shape, grayscale.shape, strict=True)
    ]
    brightness = grayscale[np.ix_(*centers)]
    return to_bipolar(brightness < 128) * ~is_mid_gray(brightness)
