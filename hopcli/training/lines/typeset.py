"""Render printed lines: ordinary type, thermal print and dot-matrix print."""

from collections.abc import Callable, Mapping
from functools import cache, partial

import numpy as np
from PIL import Image, ImageFilter

from hopcli.training.lines.line import (
    BASELINE,
    CANVAS_HEIGHT,
    DIGIT_HEIGHT,
    MARGIN,
    Line,
    Span,
    to_array,
    to_image,
)
from hopcli.training.lines.rng import LineRng
from hopcli.training.lines.typefaces import Glyph, choose_font, render_glyph

type GlyphSource = Callable[[str], Glyph]

MATRIX_WIDTH = 5
MATRIX_HEIGHT = 7
MATRIX_ADVANCE = 6.4
# The common 5x7 characters of printers and character displays. Each row is one base-32 digit.
MATRIX_VARIANTS = frozendict(
    {
        "0": ("ehjlphe", "ehhhhhe", "4ahhha4", "ehhlhhe", "69hhhic"),
        "1": ("4c4444e", "4ck444v", "4c44444"),
        "2": ("eh1248v", "eh168gv", "eh1eggv"),
        "3": ("v2421he", "eh161he", "u11e11u", "v1261he"),
        "4": ("26aiv22", "hhhv111", "2aaiv22"),
        "5": ("vgu11he", "vggu11u"),
        "6": ("68guhhe", "ehguhhe", "78guhhe", "egguhhe"),
        "7": ("v124888", "vh12444", "v1248gg", "v112444"),
        "8": ("ehhehhe",),
        "9": ("ehhf12c", "ehhf1he", "ehhf12s", "ehhf11e"),
        ".": ("00000cc", "0000066", "0000004"),
        ",": ("00000cc48", "00000cc8", "00000448"),
        "-": ("000v000", "000e000"),
    }
)


def render_print(text: str, rng: LineRng, font_category: str = "proportional") -> Line:
    """Render `text` in a random font of `font_category`."""
    font_path = choose_font(font_category, rng)
    get_glyph = partial(render_glyph, font_path, digit_height=DIGIT_HEIGHT, antialias=True)
    line = _render_glyphs(text, get_glyph, DIGIT_HEIGHT, rng)
    if rng.sample_bool(0.5):
        line.image = _adjust_stroke_weight(line.image, rng)
    return line


def render_thermal_print(text: str, rng: LineRng) -> Line:
    """Render `text` at the low resolution of a receipt printer, whose head may have dead dots."""
    font_path = choose_font(rng.choice(("monospaced", "monospaced", "proportional")), rng)
    digit_height = rng.choice((9, 10, 11, 12, 13, 14, 16, 18, 20, 24))
    get_glyph = partial(render_glyph, font_path, digit_height=digit_height, antialias=False)
    line = _render_glyphs(text, get_glyph, digit_height, rng)
    dots = to_array(line.image)
    if rng.sample_bool(0.4):  # Print every dot twice, for bold text.
        dots = np.maximum(dots, np.roll(dots, 1, axis=1))
    if rng.sample_bool(0.25):  # Drop whole columns.
        dots *= rng.sample_noise((1, dots.shape[1])) < rng.uniform(1.2, 2.2)
    if rng.sample_bool(0.4):  # Drop single dots or small patches.
        noise_scale = rng.choice(((1, 1), (2, 1.5), (4, 1.5)))
        dots *= rng.sample_noise(dots.shape, noise_scale) < rng.uniform(0.6, 1.8)
    line.image = to_image(dots)
    line = _upscale_line(line, DIGIT_HEIGHT / digit_height)
    if rng.sample_bool(0.75):
        line.image = _adjust_stroke_weight(line.image, rng)
    return line


def render_dot_matrix(text: str, rng: LineRng) -> Line:
    """Render `text` as separate round dots, from a small font or from MATRIX_VARIANTS."""
    font_path = choose_font("monospaced", rng)
    digit_height = rng.choice((8, 9, 10, 12))
    get_glyph: GlyphSource
    if set(text) <= {*MATRIX_VARIANTS, " "} and rng.sample_bool(0.7):
        matrix_font = {
            character: rng.choice(variants) for character, variants in MATRIX_VARIANTS.items()
        }
        get_glyph = partial(_get_matrix_glyph, matrix_font)
        digit_height = MATRIX_HEIGHT
    else:
        get_glyph = partial(render_glyph, font_path, digit_height=digit_height, antialias=False)
    dot_pitch = DIGIT_HEIGHT / digit_height
    line = _upscale_line(_render_glyphs(text, get_glyph, digit_height, rng), dot_pitch)

    # The offset of each pixel from the center of its dot, as a fraction of `dot_pitch`.
    y_offsets = (np.arange(line.image.height) + 0.5) / dot_pitch % 1 - 0.5
    x_offsets = (np.arange(line.image.width) + 0.5) / dot_pitch % 1 - 0.5
    distances = np.hypot(
        y_offsets[:, None] * rng.uniform(0.8, 1.2), x_offsets * rng.uniform(0.4, 1.1)
    )
    dot_radius = rng.uniform(0.3, 0.65)
    dot_mask = ((dot_radius - distances) * dot_pitch + 0.5).clip(0, 1)
    line.image = to_image(to_array(line.image) * dot_mask)
    return line


def render_degraded_print(text: str, rng: LineRng) -> Line:
    """Render `text` as print that has partly faded, or has bled until its holes close."""
    renderers = render_thermal_print, render_thermal_print, render_print, render_dot_matrix
    line = rng.choice(renderers)(text, rng)
    if rng.sample_bool(0.35):
        blurred = to_array(line.image.filter(ImageFilter.GaussianBlur(rng.uniform(1.5, 2.8))))
        line.image = to_image(blurred * rng.uniform(1.5, 3))
    else:
        pixels = to_array(line.image)
        noise_scale = rng.choice(((3, 3), (5, 5), (9, 4), (4, 9)))
        opacity = rng.uniform(0.9, 2.2) + rng.sample_noise(pixels.shape, noise_scale)
        line.image = to_image(pixels * opacity.clip(0.1, 1))
    return line


def _get_matrix_glyph(matrix_font: Mapping[str, str], character: str) -> Glyph:
    """Return the glyph of `character` in `matrix_font`, or an empty glyph for a space."""
    return decode_matrix_glyph(matrix_font.get(character, "0"))


@cache
def decode_matrix_glyph(encoded_rows: str) -> Glyph:
    """Decode `encoded_rows`, a variant in MATRIX_VARIANTS, to one pixel for each dot."""
    shifts = range(MATRIX_WIDTH - 1, -1, -1)
    bits = [[int(row, 32) >> shift & 1 for shift in shifts] for row in encoded_rows]
    image = to_image(255 * np.array(bits))
    box = image.getbbox() or (0, 0, 1, 1)
    return Glyph(image.crop(box), box[0], box[1] - MATRIX_HEIGHT, MATRIX_ADVANCE)


def _render_glyphs(text: str, get_glyph: GlyphSource, digit_height: int, rng: LineRng) -> Line:
    """Lay out `text` on a canvas that is scaled for digits `digit_height` pixels tall."""
    scale = digit_height / DIGIT_HEIGHT
    tracking_range = (-0.06, 0.06) if rng.sample_bool(0.7) else (0, 0.3)
    tracking = digit_height * rng.uniform(*tracking_range)
    # Receipt printers give a decimal point the advance of a digit, and may put it anywhere in that.
    advance_difference = max(get_glyph("0").advance - get_glyph(".").advance, 0)
    point_padding = rng.keep_or_zero(advance_difference, probability=0.25)
    point_offset = round(rng.uniform(0, 0.5) * point_padding)
    point_scale = rng.choice((1, 1, 1, 1, 0.6, 0.8, 1.25))
    # An isolated dot may print faintly.
    point_intensity = rng.randint(45, 200) if rng.sample_bool(0.2) else 255
    point_elongation = rng.choice((1, 1, 1, 1.5))

    canvas_width = round(2 * digit_height * len(text) + 2 * MARGIN * scale)
    canvas = Image.new("L", (canvas_width, round(CANVAS_HEIGHT * scale)))
    baseline = round(BASELINE * scale)
    spans = []
    cursor = MARGIN * scale
    for character in text:
        image, left, top, advance = get_glyph(character)
        if character == ".":
            point_width = round(image.width * point_scale)
            point_height = round(image.height * point_scale * point_elongation)
            top += image.height - point_height
            descent = round(rng.uniform(0, 0.07) * digit_height)
            if point_elongation > 1:
                top += descent
            image = image.resize((point_width, point_height))
        if character in ".,":
            left += point_offset
            advance += point_padding
        if character == " ":
            advance = max(advance, 0.4 * digit_height) + 1.5 * max(tracking, 0)
            spans.append(Span(" ", cursor, cursor + advance))
        else:
            x = round(cursor) + left
            canvas.paste(point_intensity if character == "." else 255, (x, baseline + top), image)
            spans.append(Span(character, x, x + image.width))
        cursor += advance + tracking
    return Line(canvas.crop((0, 0, round(cursor + MARGIN * scale), canvas.height)), spans)


def _upscale_line(line: Line, factor: float) -> Line:
    """Enlarge `line` by `factor` with nearest-neighbor sampling, to a height of CANVAS_HEIGHT."""
    size = round(line.image.width * factor), CANVAS_HEIGHT
    inverse_matrix = (1 / factor, 0, 0, 0, 1 / factor, 0)
    spans = [Span(span.character, span.left * factor, span.right * factor) for span in line.spans]
    return Line(line.image.transform(size, Image.Transform.AFFINE, inverse_matrix), spans)


def _adjust_stroke_weight(image: Image.Image, rng: LineRng) -> Image.Image:
    """Make `image` bolder or lighter, with rounded corners and sometimes ragged edges."""
    blurred = to_array(image.filter(ImageFilter.BoxBlur(rng.uniform(0.8, 2.2))))
    peak = blurred.max() + 1
    if rng.sample_bool(0.5):
        blurred *= 1 + rng.uniform(0.05, 0.3) * rng.sample_noise(blurred.shape, rng.uniform(2, 5))
    threshold = rng.uniform(0.12, 0.5)
    gain = rng.uniform(2.5, 8)
    stroke_offset = np.where(blurred > 30, 50, 0)
    return to_image((blurred / peak - threshold) * 255 * gain + stroke_offset)
