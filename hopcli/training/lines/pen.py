"""Render handwritten lines, stroke by stroke."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageDraw

from hopcli.core.arrays import Array
from hopcli.training.handwriting import generate_curves
from hopcli.training.lines.line import BASELINE, DIGIT_HEIGHT, DIGIT_TOP, MARGIN, Line, Span
from hopcli.training.lines.rng import LineRng
from hopcli.training.stroke_styles import CURSIVE_DIGIT_STYLES, DIGIT_STYLES, LETTER_STYLES

PUNCTUATION = ".,-="
# Narrow characters get extra pixels before them, and a wider minimum gap after them.
NARROW_CHARACTER_PADDING = frozendict({".": 6, ",": 6, "1": 3})


@dataclass(frozen=True)
class HandwritingStyle:
    """The parameters that all the characters of a line share."""

    stroke_width: float  # in pixels
    aspect_ratio: float  # a character's width over its height
    spacing: float  # in pixels
    deformation: float
    zero_scale: float  # the size of a 0, relative to the other digits
    ligature_probability: float
    shrink_rate: float  # the fraction of the size that is lost with each character
    digit_styles: dict[str, str]


def render_handwriting(text: str, rng: LineRng) -> Line:
    """Render `text` in a random handwriting style."""
    curve_rng = np.random.default_rng(rng.getrandbits(32))
    style = _sample_handwriting_style(text, rng)
    line = Line.create_blank(len(text) * 2 * DIGIT_HEIGHT)
    # The vertical extent starts inverted, and grows to cover the digits and letters.
    line.top = BASELINE
    line.bottom = DIGIT_TOP
    draw = ImageDraw.Draw(line.image)
    cursor = float(MARGIN)
    previous_end = None  # the last point of the previous character, if a ligature may start there
    for index, character in enumerate(text):
        if character == " ":
            space_end = cursor + DIGIT_HEIGHT * rng.uniform(0.8, 1.3) + 2 * max(style.spacing, 0)
            line.spans.append(Span(" ", cursor, space_end))
            cursor = space_end
            previous_end = None
            continue

        if character in PUNCTUATION:
            curves = _generate_punctuation_curves(character, rng)
            stroke_width = style.stroke_width * rng.uniform(1, 1.5)
            if character == ".":
                stroke_width += 1
        else:
            curves = _generate_character_curves(text, index, style, rng, curve_rng)
            stroke_width = style.stroke_width * rng.uniform(0.85, 1.15)
        points = np.concatenate(curves)
        left, top = points.min(axis=0)
        right, bottom = points.max(axis=0)
        cursor += NARROW_CHARACTER_PADDING.get(character, 0)
        curves = [curve + np.array([cursor - left, BASELINE]) for curve in curves]

        if character.isalnum():
            line.top = min(line.top, BASELINE + top - style.stroke_width / 2)
            line.bottom = max(line.bottom, BASELINE + bottom + style.stroke_width / 2)
            ligature_probability = style.ligature_probability
            if text[index - 1 : index + 1] == "00":
                ligature_probability += 0.25
            if previous_end is not None and rng.sample_bool(ligature_probability):
                ligature_width = max(round(stroke_width * 0.7), 1)
                draw.line([*previous_end, *curves[0][0]], rng.randint(90, 255), ligature_width)
        for curve in curves:
            _draw_curve(draw, curve, stroke_width, rng.randint(190, 255))

        previous_end = curves[-1][-1] if character.isalnum() else None
        radius = stroke_width / 2
        line.spans.append(Span(character, cursor - radius, cursor + right - left + radius))
        min_gap = 4 if character in NARROW_CHARACTER_PADDING else -3
        cursor += right - left + max(style.spacing + rng.gauss(0, 3), min_gap)
    line.trim_right(cursor)
    return line


def _sample_handwriting_style(text: str, rng: LineRng) -> HandwritingStyle:
    """Sample a style for `text`. A single character may have thicker strokes."""
    stroke_width_range = (0.04, 0.24) if len(text) == 1 else (0.035, 0.14)
    stroke_width = DIGIT_HEIGHT * rng.sample_log_uniform(*stroke_width_range)
    return HandwritingStyle(
        stroke_width=stroke_width,
        aspect_ratio=rng.uniform(0.42, 1),
        spacing=DIGIT_HEIGHT * rng.uniform(-0.1, 0.3) + stroke_width / 2,
        deformation=rng.uniform(0.4, 1.3),
        zero_scale=rng.choice((1, rng.uniform(0.45, 1))),
        ligature_probability=rng.choice((0, 0, 0.1, 0.5)),
        shrink_rate=rng.keep_or_zero(rng.uniform(0, 0.05), probability=0.4),
        digit_styles={str(digit): _choose_digit_style(digit, rng) for digit in range(10)},
    )


def _choose_digit_style(digit: int, rng: LineRng) -> str:
    """Choose a common or cursive stroke style of `digit`."""
    return rng.choice(DIGIT_STYLES[digit] + CURSIVE_DIGIT_STYLES[digit])


def _generate_character_curves(
    text: str, index: int, style: HandwritingStyle, rng: LineRng, curve_rng: np.random.Generator
) -> list[Array]:
    """Return the (K, 2) curves of the alphanumeric `text[index]`, in pixels from the baseline."""
    character = text[index]
    height = DIGIT_HEIGHT * rng.uniform(0.8, 1.15) * (1 - style.shrink_rate * index)
    aspect_ratio = style.aspect_ratio * rng.uniform(0.8, 1.2)
    if character == "0":
        height *= style.zero_scale
        if style.zero_scale < 0.8:  # A small 0 is rounder.
            aspect_ratio *= 1.2
    height = max(height, DIGIT_HEIGHT * 0.4) if len(text) > 1 else DIGIT_HEIGHT

    if not character.isdigit():
        stroke_style = rng.choice(LETTER_STYLES[character])
    elif rng.sample_bool(0.2):
        stroke_style = _choose_digit_style(int(character), rng)
    else:
        stroke_style = style.digit_styles[character]

    y_offset = rng.gauss(0, 2.5)
    descent = rng.uniform(0, 6)
    if character in "479":
        y_offset += descent
    size = height * aspect_ratio, height
    center = 0, y_offset - height / 2
    curves = generate_curves(stroke_style, curve_rng, style.deformation)
    return [curve * size + center for curve in curves]


def _generate_punctuation_curves(character: str, rng: LineRng) -> list[Array]:
    """Return the (K, 2) curves of a `character` in PUNCTUATION, in pixels from the baseline."""
    if character in "-=":
        y = -DIGIT_HEIGHT * rng.uniform(0.2, 0.6)
        length = DIGIT_HEIGHT * rng.sample_log_uniform(0.3, 1.3)
        dash = np.array([(0, y), (length, y + rng.gauss(-1, 2))])
        if character == "-":
            return [dash]
        short_dash = dash * (0.5, 1)
        return [short_dash, short_dash + np.array([0, 10])]
    if character == ",":
        return [np.array([(0, -4), (0, 2), (-rng.uniform(1, 6), rng.uniform(8, 14))])]
    y = rng.uniform(-9, 1)
    return [np.array([(0, y), (rng.uniform(0, 3), y + rng.uniform(-2, 2))])]


def _draw_curve(draw: ImageDraw.ImageDraw, curve: Array, width: float, intensity: int) -> None:
    """Draw the (K, 2) `curve` with round ends, and with round joints if `width` is large."""
    draw.line(curve.ravel().tolist(), intensity, max(round(width), 2))
    rounded_points = curve if width > 4 else curve[[0, -1]]
    radius = width / 2 - 0.4
    for x, y in rounded_points.tolist():
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), intensity)
