"""Render seven-segment lines: displays, and the stenciled codes that imitate them."""

from dataclasses import dataclass

from PIL import ImageDraw

from hopcli.training.lines.captions import add_captions, draw_caption
from hopcli.training.lines.line import BASELINE, DIGIT_HEIGHT, DIGIT_TOP, MARGIN, Line, Span
from hopcli.training.lines.rng import LineRng

type Endpoints = tuple[float, float, float, float]  # x0, y0, x1, y1

# Each segment in a unit cell: a, g and d are horizontal, from the top; f and e are on the left,
# and b and c on the right.
SEGMENT_ENDPOINTS: frozendict[str, Endpoints] = frozendict(
    a=(0, 0, 1, 0),
    b=(1, 0, 1, 0.5),
    c=(1, 0.5, 1, 1),
    d=(0, 1, 1, 1),
    e=(0, 0.5, 0, 1),
    f=(0, 0, 0, 0.5),
    g=(0, 0.5, 1, 0.5),
)
# The direction from each segment to the center of its cell, perpendicular to the segment.
INWARD_DIRECTIONS = frozendict(a=1, b=-1, c=-1, d=-1, e=1, f=1, g=0)
# The lit segments in each variant of a character.
SEGMENT_VARIANTS = frozendict(
    {
        "0": ("abcdef",),
        "1": ("bc",),
        "2": ("abged",),
        "3": ("abgcd",),
        "4": ("fgbc",),
        "5": ("afgcd",),
        "6": ("afgecd", "afgecd", "fgecd"),
        "7": ("abc", "fabc"),
        "8": ("abcdefg",),
        "9": ("abfgcd", "abfgcd", "abfgc"),
        "-": ("g",),
        " ": ("",),
        "A": ("abcefg",),
        "C": ("adef",),
        "E": ("adefg",),
        "F": ("aefg",),
        "H": ("bcefg",),
        "L": ("def",),
        "P": ("abefg",),
        "U": ("bcdef",),
        "r": ("eg",),
    }
)


@dataclass(frozen=True)
class SegmentStyle:
    """The parameters that all the characters of a line share. Lengths are in pixels."""

    is_stencil: bool
    cell_width: float
    cell_spacing: float
    horizontal_thickness: float
    vertical_thickness: float
    segment_gap: float  # by which each end of a segment is shortened
    cap_style: str  # "pointed", "miter", "flat" or "round"
    unlit_intensity: float  # from 0 to 1
    lit_segments: dict[str, str]  # the variant of each character
    blank_cell_count: int  # before the text
    has_narrow_one: bool  # whether a 1 takes less than a full cell
    one_offset: float  # of a 1 from the right edge of its cell, as a fraction of the width
    first_small_index: int  # the characters from this index on are scaled by `small_scale`
    small_scale: float
    unevenness: float  # of the intensity of the segments and, in a stencil, of their thickness
    separator_advance: float  # the extra width for a point, a comma or a colon


def render_segments(
    text: str, rng: LineRng, is_stencil: bool = False, has_open_corners: bool = False
) -> Line:
    """Render `text` in a random seven-segment style.

    With `is_stencil`, the segments are uneven and usually have round caps, and a 1 may be narrow.
    With `has_open_corners`, the segments do not touch.
    """
    style = _sample_segment_style(text, rng, is_stencil, has_open_corners)
    max_advance = style.cell_width + style.cell_spacing + style.separator_advance
    line = Line.create_blank((len(text) + 5) * max_advance)
    cursor = float(MARGIN)
    padded_text = " " * style.blank_cell_count + text
    for index, character in enumerate(padded_text, start=-style.blank_cell_count):
        if character in ".,:":
            _draw_separator(line, character, cursor, style, rng)
            cursor += style.separator_advance
            continue
        if index == style.first_small_index and rng.sample_bool(0.5) and "." not in text:
            cursor -= 0.4 * style.cell_spacing
        scale = style.small_scale if index >= style.first_small_index else 1
        cursor = _draw_character(line, character, cursor, scale, style, rng)
    if style.blank_cell_count:
        line.spans.insert(0, Span("", MARGIN, MARGIN))

    fits_unit_above = style.small_scale < 0.6 and style.first_small_index < len(text)
    if fits_unit_above and rng.sample_bool(0.6):
        unit = rng.choice(("kW", "kWh", "m3", "V"))
        draw_caption(line, unit, 14, line.spans[-1].left, DIGIT_TOP + 14, rng)
    if not is_stencil and rng.sample_bool(0.5):
        cursor = add_captions(line, cursor, rng)
    line.trim_right(cursor)
    return line


def _sample_segment_style(
    text: str, rng: LineRng, is_stencil: bool, has_open_corners: bool
) -> SegmentStyle:
    """Sample a style for `text`. The parameters are those of `render_segments`."""
    cell_width = DIGIT_HEIGHT * rng.uniform(0.36, 0.62)
    horizontal_thickness = DIGIT_HEIGHT * rng.sample_log_uniform(0.05, 0.18)
    vertical_thickness = horizontal_thickness * (1 if is_stencil else rng.uniform(0.6, 1.15))
    cell_spacing = vertical_thickness + DIGIT_HEIGHT * rng.sample_log_uniform(0.07, 0.38)

    segment_gap = rng.choice((0, rng.uniform(0, 1.5), rng.uniform(0, 5 if is_stencil else 3)))
    if is_stencil and rng.sample_bool(0.7):
        cap_style = "round"
    else:
        cap_style = rng.choice(("pointed", "pointed", "miter", "flat"))
    if has_open_corners:
        segment_gap = rng.uniform(1.1, 4)
        cap_style = rng.choice(("flat", "flat", cap_style))

    unlit_intensity = 0 if is_stencil or rng.sample_bool(0.7) else rng.uniform(0.03, 0.24)
    lit_segments = {
        character: rng.choice(variants) for character, variants in SEGMENT_VARIANTS.items()
    }
    blank_cell_count = rng.choice((0, 0, 0, 1, 2))
    has_narrow_one = is_stencil and rng.sample_bool(0.5)
    one_offset = rng.choice((0, 0, 0.5) if is_stencil else (0,))

    first_small_index = len(text) + 1
    if not is_stencil and len(text) > 3 and rng.sample_bool(0.25):
        first_small_index = text.index(".") + 1 if "." in text else len(text) - 1
    small_scale = rng.uniform(0.42, 0.8)
    unevenness = rng.keep_or_zero(rng.uniform(0, 0.5), probability=0.8 if is_stencil else 0.3)
    separator_padding = rng.choice((0, 0, rng.uniform(0, 1.5))) * horizontal_thickness
    min_separator_advance = max(2.2 * vertical_thickness - cell_spacing, 0)
    return SegmentStyle(
        is_stencil=is_stencil,
        cell_width=cell_width,
        cell_spacing=cell_spacing,
        horizontal_thickness=horizontal_thickness,
        vertical_thickness=vertical_thickness,
        segment_gap=segment_gap,
        cap_style=cap_style,
        unlit_intensity=unlit_intensity,
        lit_segments=lit_segments,
        blank_cell_count=0 if is_stencil else blank_cell_count,
        has_narrow_one=has_narrow_one,
        one_offset=one_offset,
        first_small_index=first_small_index,
        small_scale=small_scale,
        unevenness=unevenness,
        separator_advance=separator_padding + min_separator_advance,
    )


def _draw_separator(
    line: Line, character: str, cursor: float, style: SegmentStyle, rng: LineRng
) -> None:
    """Add a point, a comma or a colon to `line`, between the cells at the column `cursor`."""
    draw = ImageDraw.Draw(line.image)
    x = cursor + (style.separator_advance - style.cell_spacing) / 2
    radius = max(style.horizontal_thickness * rng.uniform(0.45, 0.75), 2)
    point_row = BASELINE - radius + rng.uniform(-1, 3)
    dot_rows = (DIGIT_TOP + 14, BASELINE - 14) if character == ":" else (point_row,)
    draw_dot = draw.rectangle if style.cap_style == "flat" else draw.ellipse
    for y in dot_rows:
        draw_dot((x - radius, y - radius, x + radius, y + radius), 255)
    if character == ",":
        draw.line((x + 1, point_row, x - 3, point_row + radius + 7), 255, round(radius))
    line.spans.append(Span(character, x - radius, x + radius))


def _draw_character(
    line: Line, character: str, cursor: float, scale: float, style: SegmentStyle, rng: LineRng
) -> float:
    """Add one cell to `line` at the column `cursor`, and return the column of the next cell."""
    draw = ImageDraw.Draw(line.image)
    width = style.cell_width * scale
    height = (DIGIT_HEIGHT - style.horizontal_thickness) * scale
    top = BASELINE - style.horizontal_thickness / 2 - height
    left = cursor
    advance = width + style.cell_spacing
    if character == "1" and style.has_narrow_one:
        left -= width * rng.uniform(0.6, 0.9)
    elif character == "1":
        left -= width * style.one_offset
        advance += width * style.one_offset

    lit_segments = style.lit_segments[character]
    # The lit segments come last, so that they cover the unlit ones.
    for segment in sorted(SEGMENT_ENDPOINTS, key=lambda name: name in lit_segments):
        is_lit = segment in lit_segments
        if not is_lit and not style.unlit_intensity:
            continue
        x0, y0, x1, y1 = SEGMENT_ENDPOINTS[segment]
        thickness = (style.vertical_thickness if x0 == x1 else style.horizontal_thickness) * scale
        thickness_variation = style.unevenness * rng.uniform(-1, 1)
        if style.is_stencil:
            thickness *= 1 + thickness_variation
        intensity = 1 - style.unevenness * rng.random() if is_lit else style.unlit_intensity
        outline = _compute_segment_outline(
            (left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height),
            thickness,
            style.segment_gap * scale,
            style.cap_style,
            INWARD_DIRECTIONS[segment],
        )
        draw.polygon(outline, round(255 * intensity))

    if character != " ":
        right = left + width
        leftmost_segment = right if character == "1" else left
        padding = style.vertical_thickness / 2
        line.spans.append(Span(character, leftmost_segment - padding, right + padding))
    return left + advance


def _compute_segment_outline(
    endpoints: Endpoints, thickness: float, gap: float, cap_style: str, inward_direction: int
) -> list[tuple[float, float]]:
    """Return the six vertices of a horizontal or vertical segment, shortened by `gap`."""
    x0, y0, x1, y1 = endpoints
    is_horizontal = y0 == y1
    start, stop, center = (x0, x1, y0) if is_horizontal else (y0, y1, x0)
    radius = thickness / 2
    if cap_style == "flat" and gap > 1:
        gap += radius
    gap = min(gap, (stop - start) / 4.3)
    start += gap
    stop -= gap
    if cap_style == "round" and gap > 1:
        start += radius / 2
        stop -= radius / 2

    # The insets of a cap: on one edge of the segment, on its center line, and on the other edge.
    insets: tuple[float, float, float]
    match cap_style:
        case "flat":
            insets = 0, 0, 0
        case "round":
            insets = 0, -radius, 0
        case "miter" if inward_direction:
            insets = -radius * inward_direction, 0, radius * inward_direction
        case _:
            insets = radius, 0, radius
    cap = list(zip(insets, (center - radius, center, center + radius), strict=True))
    vertices = [(start + inset, position) for inset, position in cap]
    vertices += [(stop - inset, position) for inset, position in reversed(cap)]
    return vertices if is_horizontal else [(x, y) for y, x in vertices]
