"""Draw `ocr --figure`: each image with the bounding box and the label of every character."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hopcli.cli.render.png import encode_signed_png
from hopcli.core.arrays import Array
from hopcli.core.records import Record
from hopcli.core.text import escape_control_characters, format_confidence
from hopcli.formats.ocr_images import OcrImage

# Lengths are in pixels of the figure.
TARGET_SIDE = 1_000  # The longest side of an image is limited to this...
MAX_SIDE = 3 * TARGET_SIDE  # ...or to this, if its characters would be illegible.
TARGET_LINE_HEIGHT = 160  # A shorter image is enlarged to this height.
LEGIBLE_CHARACTER_HEIGHT = 40
MARGIN = 24
CAPTION_TOP = 8
CAPTION_HEIGHT = 30
FONT_SIZE = 16
LABEL_WIDTH = 13
LABEL_HEIGHT = 18
GRID_CELL_INSET = 3  # Keeps the boxes of adjacent cells apart.

MAX_CAPTION_SOURCE_LENGTH = 60
ACCEPTED_COLOR = (0, 125, 50)
AMBIGUOUS_COLOR = (215, 90, 0)


def draw_ocr_panel(
    image: OcrImage, result: Record, min_confidence: float, is_grid: bool
) -> Image.Image:
    """Draw `image` under a caption, with a labeled box around each character of its `result`.

    A box's color shows whether the character reaches `min_confidence`. `is_grid` is true if the
    characters are the cells of a grid.
    """
    grayscale = image.channels[0]
    scale = _choose_scale(image, result)
    scaled_size = [max(round(scale * side), 1) for side in grayscale.size]
    font = ImageFont.load_default(FONT_SIZE)
    caption = _format_caption(result)
    panel_width = max(scaled_size[0], round(font.getlength(caption))) + 2 * MARGIN
    panel_height = scaled_size[1] + CAPTION_HEIGHT + 2 * MARGIN
    panel = Image.new("RGB", (panel_width, panel_height), "white")
    origin = MARGIN, CAPTION_HEIGHT + MARGIN
    panel.paste(grayscale.resize(scaled_size, Image.Resampling.LANCZOS), origin)
    canvas = ImageDraw.Draw(panel)
    canvas.text((MARGIN, CAPTION_TOP), caption, "black", font)

    crop_start, crop_end = np.reshape(image.box, (2, 2))
    for character in result.characters:
        corners_in_crop = np.reshape(character.box, (2, 2)) - crop_start
        corners = corners_in_crop * scaled_size / (crop_end - crop_start) + origin
        color = ACCEPTED_COLOR if character.confidence >= min_confidence else AMBIGUOUS_COLOR
        _draw_character_box(canvas, font, character.text, corners, color, is_grid)
    return panel


def encode_ocr_figure(panels: Sequence[Image.Image]) -> bytes:
    """Stack `panels` vertically, and encode the result as a PNG file."""
    width = max(panel.width for panel in panels)
    height = sum(panel.height for panel in panels)
    figure = Image.new("RGB", (width, height), "white")
    top = 0
    for panel in panels:
        figure.paste(panel, (0, top))
        top += panel.height
    return encode_signed_png(figure)


def _choose_scale(image: OcrImage, result: Record) -> float:
    """Return the factor by which to resize `image` so the characters of `result` are legible."""
    grayscale = image.channels[0]
    longest_side = max(grayscale.size)
    # Boxes are in the coordinates of the original image, which may have been downscaled on load.
    load_scale = grayscale.height / (image.box[3] - image.box[1])
    box_heights = (character.box[3] - character.box[1] for character in result.characters)
    tallest_height = max(box_heights, default=math.inf) * load_scale
    default_scale = min(TARGET_SIDE / longest_side, max(TARGET_LINE_HEIGHT / grayscale.height, 1))
    legible_scale = LEGIBLE_CHARACTER_HEIGHT / max(tallest_height, 1)
    return min(max(default_scale, legible_scale), MAX_SIDE / longest_side)


def _format_caption(result: Record) -> str:
    """Return the end of the source name of `result`, with its doubt and confidence."""
    source = escape_control_characters(result.source)[-MAX_CAPTION_SOURCE_LENGTH:]
    if result.text is None:
        return f"{source}: no number"
    return f"{source}: {result.doubt or 'accepted'}, {format_confidence(result.confidence)}"


def _draw_character_box(
    canvas: ImageDraw.ImageDraw,
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    text: str,
    corners: Array,
    color: tuple[int, int, int],
    is_grid: bool,
) -> None:
    """Outline the box whose `corners` are [[left, top], [right, bottom]], and label it `text`."""
    if is_grid:
        can_inset = np.diff(corners, axis=0) > 2 * GRID_CELL_INSET
        corners = corners + np.where(can_inset, [[GRID_CELL_INSET], [-GRID_CELL_INSET]], 0)
    (left, top), (right, bottom) = corners.tolist()
    outline_width = 2 if bottom - top > LEGIBLE_CHARACTER_HEIGHT else 1
    canvas.rectangle((left, top, right, bottom), outline=color, width=outline_width)
    if is_grid and text == ".":  # An empty cell has no label.
        return
    if is_grid:
        label_bottom = top + LABEL_HEIGHT  # Inside the cell.
    elif text in ".,":
        label_bottom = bottom + (LABEL_HEIGHT + 2)  # Below the box, clear of the adjacent digits.
    else:
        label_bottom = top
    canvas.rectangle((left, label_bottom - LABEL_HEIGHT, left + LABEL_WIDTH, label_bottom), color)
    label_center = left + math.ceil(LABEL_WIDTH / 2), label_bottom - LABEL_HEIGHT // 2
    canvas.text(label_center, text, "white", font, anchor="mm")
