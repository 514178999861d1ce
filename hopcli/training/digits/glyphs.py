"""Render one glyph in a random style: white on black, cropped, and about 48 pixels tall."""

import math
import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from hopcli.core.arrays import Array
from hopcli.training.digits.blocks import draw_bars
from hopcli.training.handwriting import generate_curves
from hopcli.training.lines import segments, texts, typeset
from hopcli.training.lines.line import to_array, to_image
from hopcli.training.lines.rng import LineRng
from hopcli.training.lines.typefaces import choose_font, render_glyph
from hopcli.training.stroke_styles import (
    CURSIVE_DIGIT_STYLES,
    DIGIT_STYLES,
    LETTER_STYLES,
    RARE_DIGIT_STYLES,
)

PEN_HEIGHT = 44  # pixels between the top and the bottom of a handwritten glyph's strokes
PEN_WIDTHS = (0.03, 0.27)  # of that height
# The characters that are no digit. It omits the letters that people write exactly like one.
NON_DIGITS = "".join(sorted(set(string.ascii_letters) - set("OoIlisgqzb"))) + "#%&+=?@*<>$"


def render_character(character: str, rng: LineRng) -> Image.Image:
    """Render `character` by hand, in a font, on a display or from bars."""
    is_digit = character.isdigit()
    style = rng.sample_weighted(
        {
            "pen": 68 if is_digit or character in LETTER_STYLES else 0,
            "proportional": 18,
            "monospaced": 9,
            "script": 9,
            "segments": 5 if character in segments.SEGMENT_VARIANTS else 0,
            "dots": 2 if is_digit else 0,
            "bars": 4 if is_digit else 0,
        }
    )
    match style:
        case "pen":
            return _render_handwritten(character, rng)
        case "segments":
            image = segments.render_segments(character, rng, True, rng.sample_bool(0.2)).image
        case "dots":
            image = typeset.render_dot_matrix(character, rng).image
        case "bars":
            height = rng.randint(5, 14)
            bars = draw_bars(
                int(character), (height, rng.randint(max(height // 2, 3), height)), rng
            )
            image = Image.fromarray(np.uint8(255) * bars.repeat(5, axis=0).repeat(5, axis=1))
        case category:
            image = render_printed(character, category, rng)
    image = _crop_to_foreground(image)
    return _tilt_image(image, rng) if rng.sample_bool(0.6) else image


def render_printed(character: str, font_category: str, rng: LineRng) -> Image.Image:
    """Render `character` in a random font of `font_category`, sometimes emboldened."""
    image = render_glyph(choose_font(font_category, rng), character, 48, True).image
    if rng.sample_bool(0.4):
        padded = image.crop((-8, -8, image.width + 8, image.height + 8))
        blurred = padded.filter(ImageFilter.BoxBlur(rng.uniform(1, 3)))
        image = blurred.point(lambda level: min(4 * level, 255))
    return _crop_to_foreground(image)


def render_word(rng: LineRng) -> Image.Image:
    """Render a word, or a number of several digits."""
    if rng.sample_bool(0.5):
        text = "".join(rng.choices(string.ascii_letters, k=rng.randint(2, 6)))
    else:
        text = texts.generate_digits(rng, rng.choice((2, 2, 2, 3, 4)))
    if not (text.isdigit() and rng.sample_bool(0.3)):
        return _crop_to_foreground(typeset.render_print(text, rng).image)
    line = Image.new("L", (100 * len(text), 80))
    left = 0
    for digit in text:
        glyph = _render_handwritten(digit, rng)
        line.paste(glyph, (left, 0))
        left += glyph.width + rng.randint(3, 14)
    return _crop_to_foreground(line)


def render_shape(rng: LineRng) -> Image.Image:
    """Render a figure that is no character: a blot, a polygon, a scribble, a dash or a cross."""
    image = Image.new("L", (64, 64))
    draw = ImageDraw.Draw(image)
    line_width = rng.randint(3, 10)
    match rng.choice(("blot", "polygon", "scribble", "dash", "cross")):
        case "blot":
            rng.choice((draw.ellipse, draw.rectangle))((8, 8, rng.uniform(46, 62), 56), 255)
        case "polygon":
            side_count = rng.choice((3, 3, 4, 5))
            fill = 255 if side_count > 3 or rng.sample_bool(0.5) else 0
            rotation = rng.choice((0, 180))
            draw.regular_polygon((32, 32, 28), side_count, rotation, fill, 255, line_width)
        case "scribble":
            for _ in range(rng.randint(3, 6)):
                draw.line([rng.uniform(4, 60) for _ in range(4)], 255, line_width)
        case "dash":
            draw.line((4, rng.gauss(32, 5), 60, rng.gauss(32, 5)), 255, line_width)
        case "cross":
            draw.line((4, 32, 60, 32), 255, line_width)
            draw.line((32, 4, 32, 60), 255, line_width)
    return _crop_to_foreground(image)


def generate_strokes(character: str, deformation: float, rng: LineRng) -> list[Array]:
    """Return the (M, 2) points of each stroke of `character`, around the origin and of height 1.

    `deformation` scales every random departure from the plain form.
    """
    if character.isdigit():
        styles = DIGIT_STYLES[int(character)] + CURSIVE_DIGIT_STYLES[int(character)]
        styles += RARE_DIGIT_STYLES.get(int(character), ())
    else:
        styles = LETTER_STYLES[character]
    curves = generate_curves(
        rng.choice(styles), np.random.default_rng(rng.getrandbits(32)), deformation
    )
    angle = rng.gauss(0, 0.1 * deformation)
    rotation = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
    slant = rng.gauss(0.1, 0.22) * deformation
    matrix = np.array([[rng.triangular(0.4, 1.3, 0.65), 0], [-slant, 1]]) @ rotation
    taper = rng.gauss(0, 0.35 * deformation)
    waist_shift = rng.gauss(0, 0.35 * deformation)
    bow = rng.gauss(0, 0.25 * deformation)
    return [
        np.column_stack([x * (1 + taper * y) + bow * y**2, y + waist_shift * y**2]) @ matrix
        for x, y in (curve.T for curve in curves)
    ]


def estimate_stroke_width(glyph: Image.Image) -> float:
    """Return the typical width of the strokes of `glyph`, as a fraction of its height."""
    mask = np.asarray(glyph) > 127
    edge_count = (mask[1:] != mask[:-1]).sum() + (mask[:, 1:] != mask[:, :-1]).sum()
    return float(2.5 * mask.sum() / (edge_count + 1) / glyph.height)


def _render_handwritten(character: str, rng: LineRng) -> Image.Image:
    """Render `character` with a pen whose width varies from stroke to stroke."""
    image = Image.new("L", (128, 128))
    draw = ImageDraw.Draw(image)
    strokes = generate_strokes(character, rng.uniform(0.4, 1.4), rng)
    mean_width = PEN_HEIGHT * rng.uniform(*PEN_WIDTHS)
    nib_aspect = rng.uniform(0.7, 1.3)
    if character == "1" and rng.sample_bool(0.4):  # scaled to a box, a lone stroke gets very wide
        nib_aspect = rng.uniform(0.2, 0.52) * PEN_HEIGHT / mean_width
    elif character != "1":  # a wider pen would close the loops
        glyph_width = np.ptp(np.concatenate(strokes)[:, 0])
        mean_width = min(mean_width, PEN_HEIGHT * glyph_width * 0.36 / nib_aspect)
    variation = rng.uniform(0, 0.3)
    for stroke in strokes:
        points = image.width / 2 + PEN_HEIGHT * stroke
        radius = mean_width * (1 + variation * rng.uniform(-1, 1)) / 2
        draw.line(points.ravel().tolist(), 255, max(round(1.7 * radius), 1))
        for x, y in points.tolist():
            draw.ellipse(
                (x - radius * nib_aspect, y - radius, x + radius * nib_aspect, y + radius), 255
            )
    image = _crop_to_foreground(image)
    return _roughen_outline(image, rng) if mean_width > 4 and rng.sample_bool(0.4) else image


def _roughen_outline(image: Image.Image, rng: LineRng) -> Image.Image:
    """Make the outline of `image` ragged, as scanning and thresholding do."""
    padded = image.crop((-4, -4, image.width + 4, image.height + 4))
    blurred = to_array(padded.filter(ImageFilter.BoxBlur(2)))
    scale = rng.uniform(1.5, 5), rng.uniform(2, 8)
    thresholds = (127 + rng.uniform(15, 55) * rng.sample_noise(blurred.shape, scale)).clip(20, 215)
    return _crop_to_foreground(to_image(255 * (blurred > thresholds)))


def _tilt_image(image: Image.Image, rng: LineRng) -> Image.Image:
    """Rotate and shear `image` slightly, or sometimes italicize it."""
    deviation = rng.choice((0.03, 0.06, 0.14))
    angle = rng.gauss(0, deviation)
    shear = angle + rng.gauss(0, deviation) + rng.keep_or_zero(rng.uniform(0, 0.25), 0.15)
    width, height = image.width + 40, image.height + 24
    matrix = (1, shear, -20 - shear * height / 2, -angle, 1, -12 + angle * width / 2)
    tilted = image.transform(
        (width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )
    return _crop_to_foreground(tilted)


def _crop_to_foreground(image: Image.Image) -> Image.Image:
    return image.crop(image.getbbox())
