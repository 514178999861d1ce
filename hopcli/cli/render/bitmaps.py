"""Render bitmaps as characters, with roughly square pixels. They are legible without color."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from hopcli.cli.render import terminal
from hopcli.cli.render.terminal import (
    BLOCK_GAP,
    BOLD,
    DIM,
    FAILURE,
    SUCCESS,
    WARNING,
    Block,
    Line,
    render_text,
    select_glyphs,
    truncate_start,
    wrap_blocks,
)
from hopcli.core.arrays import Array, to_bipolar
from hopcli.core.patterns import Patterns

MAX_GALLERY_PATTERNS = 40
MAX_VECTOR_NEURONS = 16  # A single row or column of up to this many neurons is printed as numbers.
MIN_PANEL_TITLE_WIDTH = 10
SATURATION_THRESHOLD = 0.75  # A pixel of larger magnitude is drawn as foreground or background.

# A pixel code is one of five gray levels, from background to foreground, or UNKNOWN_CODE.
GRAY_THRESHOLDS = (-SATURATION_THRESHOLD, -0.07, 0.07, SATURATION_THRESHOLD)
UNKNOWN_CODE = 5
GRAY_GLYPHS = "·░▒▓█?"
ASCII_GRAY_GLYPHS = ".:o+#?"
GRAY_STYLES = (DIM, DIM, WARNING, "", "", WARNING)
CHANGED_GRAY_STYLES = (FAILURE, FAILURE, WARNING, SUCCESS, SUCCESS, WARNING)

# A quadrant code has one bit per foreground quadrant, in row-major order.
QUADRANT_BITS = (1, 2, 4, 8)
QUADRANT_GLYPHS = "·▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
QUADRANT_STYLES = (DIM, *[""] * 15)
CHANGED_QUADRANT_STYLES = (FAILURE, *[SUCCESS] * 15)


def can_render_large(column_count: int, bitmap_count: int) -> bool:
    """Return whether `bitmap_count` bitmaps fit side by side at two characters per pixel."""
    return bitmap_count * (2 * column_count + BLOCK_GAP) - BLOCK_GAP <= terminal.get_width()


def render_bitmap(
    bitmap: Array, large: bool = True, previous: Array | None = None, max_width: int = 0
) -> Block:
    """Render a (rows, columns) `bitmap`, coloring the pixels whose sign differs from `previous`.

    Positive pixels are foreground, intermediate values are shaded, and unknown pixels are "?".
    If `large` is true and the terminal is wide enough, a pixel is two characters. Otherwise the
    bitmap is downscaled to at most `max_width` columns, by default the terminal's width.
    """
    is_changed = (
        np.zeros(bitmap.shape, bool) if previous is None else (bitmap > 0) != (previous > 0)
    )
    is_unknown = (bitmap == 0) & (bitmap.dtype.kind != "f")  # A float 0 is mid-gray.
    if large and can_render_large(bitmap.shape[1], 1):
        return _render_large_bitmap(bitmap, is_unknown, is_changed)
    return _render_compact_bitmap(bitmap, is_unknown, is_changed, max_width or terminal.get_width())


def render_changes(before: Array, after: Array, large: bool = True) -> Block:
    """Render the pixels whose sign differs between the bitmaps `before` and `after`.

    With `large`, + marks added foreground and - marks removed foreground.
    """
    is_changed = np.sign(before) != np.sign(after)
    codes = np.where(is_changed, np.where(after > 0, 1, 2), 0)
    if large:
        return _render_codes(
            codes, (select_glyphs("· ", ". "), "++", "--"), (DIM, SUCCESS, FAILURE)
        )
    return render_bitmap(to_bipolar(codes), large=False, previous=-np.ones_like(codes))


def render_panel(title: str | Line, body: Block, *captions: str | Line) -> Block:
    """Return `body` with `title` above it and `captions` below. A plain title is truncated."""
    if isinstance(title, str):
        title_width = max(terminal.measure_line(body[0]), MIN_PANEL_TITLE_WIDTH)
        title = render_text(truncate_start(title, title_width), BOLD)
    caption_lines = [
        render_text(caption, DIM) if isinstance(caption, str) else caption for caption in captions
    ]
    return [title, *body, *caption_lines]


def render_gallery(
    patterns: Patterns, captions: Sequence[Line] = (), max_count: int = MAX_GALLERY_PATTERNS
) -> Block:
    """Render the first `max_count` of `patterns` under their labels, with optional `captions`."""
    shown_count = min(len(patterns), max_count)
    large = can_render_large(patterns.shape[1], shown_count)
    panels = (
        render_panel(
            patterns.labels[index],
            render_bitmap(patterns.pixels[index], large),
            *captions[index : index + 1],
        )
        for index in range(shown_count)
    )
    return wrap_blocks(panels) + terminal.render_omitted_count(len(patterns) - shown_count)


def show_patterns(groups: Sequence[Patterns]) -> None:
    """Print one gallery for each run of consecutive `groups` that have the same shape."""
    runs = groupby(groups, lambda group: group.shape)
    terminal.print_blocks(
        *(render_gallery(Patterns.concatenate_batches(list(run))) for _, run in runs)
    )


def show_corrupted_patterns(corrupted: Patterns, original_pixels: Array) -> None:
    """Print the `corrupted` patterns, and how many pixels of each differ from `original_pixels`."""
    is_changed = corrupted.pixels[:MAX_GALLERY_PATTERNS] != original_pixels[:MAX_GALLERY_PATTERNS]
    captions = [render_text(f"{count} changed", DIM) for count in is_changed.sum(axis=(1, 2))]
    terminal.print_blocks(render_gallery(corrupted, captions))


def is_vector(state: Array) -> bool:
    """Return whether the two-dimensional `state` is one row or column short enough to print."""
    return state.size <= MAX_VECTOR_NEURONS and 1 in state.shape


def format_vector(state: Array, is_unknown: Array | None = None) -> str:
    """Format `state` as a row of aligned numbers, with "?" where the mask `is_unknown` is true."""
    if is_unknown is not None and is_unknown.any():
        pairs = zip(state.flat, is_unknown.flat, strict=True)
        return " ".join(" ?" if unknown else f"{value:2g}" for value, unknown in pairs)
    values = state.ravel().tolist()
    if state.dtype.kind == "f":
        return " ".join(f"{round(value, 4):>z7g}" for value in values)
    return " ".join(f"{value:2d}" for value in values)


def _render_large_bitmap(bitmap: Array, is_unknown: Array, is_changed: Array) -> Block:
    """Render `bitmap` at two characters per pixel."""
    background, *other_glyphs = list(select_glyphs(GRAY_GLYPHS, ASCII_GRAY_GLYPHS))
    glyphs = [f"{background} ", *(2 * character for character in other_glyphs)]
    codes = _compute_pixel_codes(bitmap, is_unknown, is_changed)
    return _render_codes(codes, 2 * glyphs, GRAY_STYLES + CHANGED_GRAY_STYLES)


def _render_compact_bitmap(
    bitmap: Array, is_unknown: Array, is_changed: Array, max_width: int
) -> Block:
    """Render `bitmap` in at most `max_width` columns, at one character per tile of pixels."""
    has_unicode = terminal.supports_unicode()
    tile_width = math.ceil(bitmap.shape[1] / max_width)
    use_quadrants = has_unicode and tile_width <= 2
    if use_quadrants:
        tile_height = 2
    elif has_unicode:
        tile_height = 2 * tile_width  # A character is about twice as tall as it is wide.
    else:
        tile_height = tile_width

    tiles = _split_into_tiles(bitmap, tile_height, tile_width, fill_value=-1)
    is_tile_unknown = _split_into_tiles(is_unknown, tile_height, tile_width).all(axis=2)
    is_tile_changed = _split_into_tiles(is_changed, tile_height, tile_width).any(axis=2)
    codes = _compute_pixel_codes(tiles.mean(axis=2), is_tile_unknown, is_tile_changed)
    glyphs = 2 * select_glyphs(GRAY_GLYPHS, ASCII_GRAY_GLYPHS)
    styles: tuple[str, ...] = GRAY_STYLES + CHANGED_GRAY_STYLES
    if use_quadrants:  # Tiles of saturated pixels are drawn exactly, as half or quarter blocks.
        quadrant_codes = (tiles > 0).repeat(2 // tile_width, axis=2) @ QUADRANT_BITS
        quadrant_codes += len(QUADRANT_GLYPHS) * is_tile_changed
        is_saturated = np.abs(tiles).min(axis=2) > SATURATION_THRESHOLD
        codes = np.where(is_saturated, len(glyphs) + quadrant_codes, codes)
        glyphs += 2 * QUADRANT_GLYPHS
        styles += QUADRANT_STYLES + CHANGED_QUADRANT_STYLES
    return _render_codes(codes, glyphs, styles)


def _split_into_tiles(
    pixels: Array, tile_height: int, tile_width: int, fill_value: int = 0
) -> Array:
    """Pad `pixels` with `fill_value`, and return (tile rows, tile columns, pixels per tile)."""
    row_count, column_count = pixels.shape
    padding = (0, -row_count % tile_height), (0, -column_count % tile_width)
    padded = np.pad(pixels, padding, constant_values=fill_value)
    tile_rows = padded.shape[0] // tile_height
    tile_columns = padded.shape[1] // tile_width
    tiles = padded.reshape(tile_rows, tile_height, tile_columns, tile_width).swapaxes(1, 2)
    return tiles.reshape(tile_rows, tile_columns, tile_height * tile_width)


def _compute_pixel_codes(values: Array, is_unknown: Array, is_changed: Array) -> Array:
    """Return the index of each of `values` into GRAY_STYLES + CHANGED_GRAY_STYLES."""
    levels = np.where(is_unknown, UNKNOWN_CODE, np.digitize(values, GRAY_THRESHOLDS))
    return levels + len(GRAY_STYLES) * is_changed


def _render_codes(codes: Array, glyphs: Sequence[str], styles: Sequence[str]) -> Block:
    """Render a matrix of `codes`, which index `glyphs` and `styles`, with one segment per run."""
    return [
        [
            segment
            for code, run in groupby(row)
            for segment in render_text(glyphs[code] * len(list(run)), styles[code])
        ]
        for row in codes.tolist()
    ]
