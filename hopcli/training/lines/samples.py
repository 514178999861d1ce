"""Generate labeled training samples: render a line, add clutter, and simulate a camera."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops

from hopcli.core.arrays import Array
from hopcli.recognition.strips import COLUMN_STRIDE
from hopcli.training.lines import clutter
from hopcli.training.lines.camera import (
    CROP_HEIGHT,
    CROP_WIDTH_MULTIPLE,
    OVERSAMPLING,
    crop_line,
    simulate_exposure,
)
from hopcli.training.lines.kinds import (
    CELL_CAMERA,
    LINE_KINDS,
    MAIN_MIXTURE,
    ClutterProbabilities,
    LineKind,
)
from hopcli.training.lines.labels import label_columns
from hopcli.training.lines.line import (
    BASELINE,
    DIGIT_HEIGHT,
    DIGIT_TOP,
    MARGIN,
    Line,
    Span,
    to_array,
)
from hopcli.training.lines.rng import LineRng

MAX_SAMPLE_WIDTH = 288  # in pixels


@dataclass(frozen=True)
class Sample:
    """The image of one line, with its labels."""

    image: Array  # (HEIGHT, W) uint8
    target: tuple[int, ...]  # the text, as indices into ALPHABET
    allowed_classes: Array  # (W / STRIDE, C) bool: the classes that each column may be aligned to


def generate_sample(seed: int, mixture: Mapping[str, float] = MAIN_MIXTURE) -> Sample:
    """Generate the sample for `seed`. `mixture` gives the relative frequency of each kind."""
    rng = LineRng(seed)
    kind_name = rng.sample_weighted(mixture)
    if kind_name == "empty":
        image = simulate_exposure(_generate_empty_foreground(rng), CELL_CAMERA, rng)
        spans = []
    else:
        kind = LINE_KINDS[kind_name]
        line = _generate_cropped_line(kind, rng)
        foreground = _add_clutter(line, kind.clutter, rng)
        background = _generate_background(line, kind, rng)
        image = simulate_exposure(foreground, kind.camera, rng, background)
        spans = line.spans
    target, allowed_classes = label_columns(spans, image.shape[1] // COLUMN_STRIDE)
    return Sample(image, target, allowed_classes)


def _generate_cropped_line(kind: LineKind, rng: LineRng) -> Line:
    """Render and crop lines of `kind` until one fits in MAX_SAMPLE_WIDTH, and return it."""
    while True:
        line = _render_random_text(kind, rng)
        if rng.sample_bool(0.025) and not kind.is_cell:
            extra_line_count = rng.choice((1, 1, 1, 2, 3))
            extra_lines = [_render_random_text(kind, rng) for _ in range(extra_line_count)]
            line = _stack_lines([line, *extra_lines], rng)
        elif not kind.is_display and len(line.spans) > 1 and rng.sample_bool(0.1):
            _add_adjacent_line(line, _render_random_text(kind, rng), rng)
        line = crop_line(line, kind.camera, rng)
        if line.image.width <= OVERSAMPLING * MAX_SAMPLE_WIDTH:
            return line


def _render_random_text(kind: LineKind, rng: LineRng) -> Line:
    """Generate a text of `kind`, and render it."""
    return kind.render_text(kind.generate_text(rng), rng)


def _stack_lines(lines: list[Line], rng: LineRng) -> Line:
    """Stack `lines` vertically under one newline span, so that they are not read as one line."""
    line_pitch = round(DIGIT_HEIGHT * rng.uniform(1.15, 1.8))
    extra_height = line_pitch * (len(lines) - 1)
    width = max(line.image.width for line in lines)
    canvas = Image.new("L", (width, lines[0].image.height + extra_height))
    for index, line in enumerate(lines):
        unused_width = width - line.image.width
        left = rng.choice((0, unused_width // 2, unused_width))
        canvas.paste(255, (left, index * line_pitch), line.image)
    return Line(canvas, [Span("\n", MARGIN, width - MARGIN)], DIGIT_TOP, BASELINE + extra_height)


def _add_adjacent_line(line: Line, adjacent_line: Line, rng: LineRng) -> None:
    """Draw `adjacent_line` above or below `line`, so that a crop may cut through it."""
    y = round(DIGIT_HEIGHT * rng.uniform(1.2, 1.6)) * rng.choice((-1, 1))
    x = rng.randint(-40, 40)
    shifted = adjacent_line.image.crop((x, y, x + line.image.width, y + line.image.height))
    line.image = ImageChops.lighter(line.image, shifted)


def _add_clutter(line: Line, probabilities: ClutterProbabilities, rng: LineRng) -> Array:
    """Return the pixels of `line` with random clutter, from 0 to 1."""
    overlay = Image.new("L", line.image.size)
    if rng.sample_bool(probabilities.specks):
        clutter.draw_specks(overlay, rng, line.bottom - line.top)
    if rng.sample_bool(probabilities.ruled_line):
        clutter.draw_ruled_line(overlay, rng, line.top, line.bottom)
    if rng.sample_bool(probabilities.border):
        clutter.draw_border(overlay, rng, _get_text_box(line), side_probability=0.6)
    if rng.sample_bool(probabilities.pen_mark):
        clutter.draw_pen_mark(overlay, rng)
    if rng.sample_bool(probabilities.circuit_board):
        clutter.draw_circuit_board(overlay, rng, line.top, line.bottom)
    foreground = np.maximum(to_array(line.image), to_array(overlay)) / 255
    if rng.sample_bool(probabilities.guilloche):
        texture = rng.uniform(0.08, 0.45) * clutter.generate_guilloche(foreground.shape, rng)
    elif rng.sample_bool(probabilities.scene):
        texture = rng.uniform(0.15, 0.55) * clutter.generate_scene(foreground.shape, rng)
    else:
        return foreground
    return np.maximum(foreground, texture)


def _generate_background(line: Line, kind: LineKind, rng: LineRng) -> Array | None:
    """Return a display's bezel and the reflections in its glass, or None for a plain background."""
    if not rng.sample_bool(kind.clutter.background):
        return None
    bezel = Image.new("L", line.image.size)
    if kind.is_display and rng.sample_bool(0.7):
        clutter.draw_border(bezel, rng, _get_text_box(line), side_probability=0.55)
    background = to_array(bezel) / 255 * rng.choice((1, 1, 1, -1))
    if not kind.is_display or rng.sample_bool(0.5):
        background += clutter.generate_reflections(background.shape, rng)
    return background


def _get_text_box(line: Line) -> clutter.Box:
    """Return the box around the text of `line` that a border must not enter."""
    left, right = line.horizontal_extent
    return left - 5, line.top, right + 5, line.bottom


def _generate_empty_foreground(rng: LineRng) -> Array:
    """Return a crop with no text, from 0 to 1: a scene, an empty cell or a plain background."""
    width = CROP_WIDTH_MULTIPLE * rng.choice((5, 6, 8, 8, 8, 8, 10, 12, 12, 16, 24))
    shape = CROP_HEIGHT, width
    if rng.sample_bool(0.45):
        return clutter.generate_scene(shape, rng)
    image = Image.new("L", (width, CROP_HEIGHT))
    if rng.sample_bool(0.2):
        clutter.draw_blobs(image, rng)
    elif rng.sample_bool(0.8):
        interior = 16, 16, width - 16, CROP_HEIGHT - 16
        clutter.draw_border(image, rng, interior, side_probability=0.65)
    if rng.sample_bool(0.3):
        clutter.draw_specks(image, rng, CROP_HEIGHT)
    if rng.sample_bool(0.15):
        top = rng.uniform(0, CROP_HEIGHT)
        bottom = rng.uniform(0, CROP_HEIGHT)
        clutter.draw_ruled_line(image, rng, top, bottom)
    foreground = to_array(image) / 255
    texture = 0.4 * rng.random() * clutter.generate_guilloche(shape, rng)
    return np.maximum(foreground, texture) if rng.sample_bool(0.2) else foreground
