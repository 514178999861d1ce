"""Draw recalls as image files: captioned panels, trajectory strips and GIFs. Pillow is enough."""

import io
from collections.abc import Sequence
from itertools import batched

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hopcli.api.batch_result import BatchResult, ProbeLocation
from hopcli.cli.render.png import encode_signed_png
from hopcli.core import limits
from hopcli.core.arrays import Array
from hopcli.core.text import escape_control_characters
from hopcli.core.version import FIGURE_SIGNATURE
lazy from hopcli.api.trajectory import Trajectory

type Tile = tuple[str, Array]  # a caption, and a bitmap with values from −1 to 1

# Sizes in image pixels
MAX_SCALE = 20
MAX_TILE_SIDE = 400
MIN_TILE_WIDTH = 160  # for the caption
MARGIN = 16
CAPTION_HEIGHT = 28
CAPTION_PADDING = 4
FONT_SIZE = 16

MAX_CAPTION_LENGTH = 26
BACKGROUND_GRAY = 255
BORDER_GRAY = 200
MAX_PANEL_ROWS = 3  # with more probes, each gets a column instead
MAX_STRIP_FRAMES = 8

MAX_GIF_FRAMES = 200
GIF_COLUMNS = 5
FIRST_FRAME_MILLISECONDS = 700
FRAME_MILLISECONDS = 150
LAST_FRAME_MILLISECONDS = 1_500


def render_recall_figure(
    locations: Sequence[ProbeLocation],
    suffix: str,
    strip: bool = False,
) -> bytes:
    """Return an image file of the probes in `locations`, in the format that `suffix` names.

    A GIF animates their trajectories. A PNG has each probe's template, input and result or, with
    `strip`, its trajectory. A template is the stored pattern with the probe's own label.
    """
    limits.check_limit(
        len(locations), limits.MAX_FIGURE_INPUTS, "inputs in a figure", "choose some with --select"
    )
    if suffix == ".gif":
        return _render_animation(locations)
    if strip:
        rows = [_build_frames(batch, index, MAX_STRIP_FRAMES) for batch, index in locations]
        return encode_signed_png(_draw_tiles(rows))
    show_starts = any(batch.is_preprocessed(index) for batch, index in locations)
    panels = [
        [_find_template(batch, index), *_build_panel(batch, index, show_starts)]
        for batch, index in locations
    ]
    if not any(template for template, *_ in panels):
        panels = [tiles for _, *tiles in panels]
    is_transposed = len(panels) > MAX_PANEL_ROWS
    return encode_signed_png(
        _draw_tiles(list(zip(*panels, strict=True)) if is_transposed else panels)
    )


def _render_animation(locations: Sequence[ProbeLocation]) -> bytes:
    """Return a GIF of all trajectories together. A shorter one stays on its last frame."""
    animations = [_build_frames(batch, index, MAX_GIF_FRAMES) for batch, index in locations]
    images = []
    for step in range(max(map(len, animations))):
        tiles = [frames[min(step, len(frames) - 1)] for frames in animations]
        images.append(_draw_tiles(list(batched(tiles, GIF_COLUMNS, strict=False))))
    duration: int | list[int] = LAST_FRAME_MILLISECONDS
    if len(images) > 1:
        inner_durations = [FRAME_MILLISECONDS] * (len(images) - 2)
        duration = [FIRST_FRAME_MILLISECONDS, *inner_durations, LAST_FRAME_MILLISECONDS]
    stream = io.BytesIO()
    images[0].save(
        stream,
        "GIF",
        save_all=True,
        append_images=images[1:],
        duration=duration,
        loop=0,
        comment=FIGURE_SIGNATURE,
    )
    return stream.getvalue()


def _find_template(batch: BatchResult, index: int) -> Tile | None:
    """Return the stored pattern with the label of probe `index`; of several, the most similar."""
    patterns = batch.model.patterns
    label = batch.probes.labels[index]
    candidates = [row for row, stored_label in enumerate(patterns.labels) if stored_label == label]
    if not candidates:
        return None
    overlaps = patterns.states[candidates] @ batch.comparable_probes[index].astype(float)
    return f"template {label}", patterns.pixels[candidates[overlaps.argmax()]]


def _build_panel(batch: BatchResult, index: int, show_start: bool) -> list[Tile]:
    """Return the tiles of probe `index`: its input, its start if `show_start`, and its result."""
    tiles = [("input", batch.probes.pixels[index])]
    if show_start:
        tiles.append((batch.get_start_title(index), batch.get_start_bitmap(index)))
    if batch.labels[index]:
        caption = f"recalled {batch.answers[index]}"
    else:
        caption = batch.doubts[index] or batch.outcomes[index]
    return [*tiles, (caption, batch.get_final_bitmap(index))]


def _build_frames(batch: BatchResult, index: int, max_count: int) -> list[Tile]:
    """Return up to `max_count` evenly spaced states of the trajectory of probe `index`."""
    trajectory = Trajectory.from_batch(batch, index)
    states = batch.run.network.neuron.to_states(trajectory.states)
    return [
        (f"{trajectory.format_step(step)}   E = {trajectory.energies[step]:.5g}", states[step])
        for step in trajectory.sample_indices(max_count)
    ]


def _draw_tiles(rows: Sequence[Sequence[Tile | None]]) -> Image.Image:
    """Draw `rows` of tiles on a grid, all at one scale. None leaves a cell blank."""
    shapes = [bitmap.shape for tiles in rows for _, bitmap in filter(None, tiles)]
    bitmap_height = max(height for height, _ in shapes)
    bitmap_width = max(width for _, width in shapes)
    scale = max(min(MAX_SCALE, MAX_TILE_SIDE // max(bitmap_height, bitmap_width)), 1)
    cell_width = max(bitmap_width * scale, MIN_TILE_WIDTH) + MARGIN
    cell_height = bitmap_height * scale + CAPTION_HEIGHT + MARGIN
    size = (cell_width * max(map(len, rows)) + MARGIN, cell_height * len(rows) + MARGIN // 2)
    image = Image.new("L", size, BACKGROUND_GRAY)
    canvas = ImageDraw.Draw(image)
    font = ImageFont.load_default(FONT_SIZE)
    for row, tiles in enumerate(rows):
        for column, cell in enumerate(tiles):
            if cell is None:
                continue
            caption, bitmap = cell
            left = MARGIN + column * cell_width
            top = MARGIN // 2 + row * cell_height + CAPTION_HEIGHT
            grayscale = np.rint((1 - bitmap.clip(-1, 1)) * 127.5).astype(np.uint8)
            tile = Image.fromarray(grayscale.repeat(scale, axis=0).repeat(scale, axis=1))
            image.paste(tile, (left, top))
            border = (left - 1, top - 1, left + tile.width, top + tile.height)
            canvas.rectangle(border, outline=BORDER_GRAY)
            text = escape_control_characters(caption)[:MAX_CAPTION_LENGTH]
            canvas.text((left, top - CAPTION_HEIGHT + CAPTION_PADDING), text, fill=0, font=font)
    return image
