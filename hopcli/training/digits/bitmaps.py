"""Put glyphs on small grids, and corrupt the bitmaps as users do."""

import numpy as np
from PIL import Image, ImageDraw

from hopcli.core.arrays import Array, Shape, to_bipolar
from hopcli.corruption.sampling import Corruption
from hopcli.training.digits.blocks import draw_bars
from hopcli.training.digits.glyphs import generate_strokes
from hopcli.training.lines import typeset
from hopcli.training.lines.clutter import Box
from hopcli.training.lines.rng import LineRng
from hopcli.training.lines.segments import SEGMENT_VARIANTS

# The relative frequency of each corruption: of any font, and of the built-in one.
CORRUPTION_MIXTURE = frozendict(none=34, noise=50, erase=5, occlude=4, fill=3, mask=4)
BUILTIN_CORRUPTION_MIXTURE = frozendict(
    none=3, noise=43, erase=11, occlude=12, fill=8, mask=6, shift=7, rotate=6, scale=4
)
# The highest level of each corruption of the built-in font. Other fonts get a fraction of it.
MAX_LEVELS = frozendict(
    noise=0.38, erase=0.85, occlude=0.65, fill=0.5, mask=0.65, rotate=30, scale=0.3
)
OTHER_FONT_SEVERITY = 0.7


def choose_grid_shape(rng: LineRng) -> Shape:
    """Return the shape of a small bitmap, which is most often 10x10."""
    if rng.sample_bool(0.65):
        return 10, 10
    rows = rng.randint(5, 16)
    return rows, max(round(rows * rng.choice((1, rng.uniform(0.55, 1.1)))), 3)


def position_glyph(
    glyph: Image.Image,
    shape: Shape,
    height_fraction: float,
    rng: LineRng,
    stretch_probability: float = 0,
) -> tuple[Image.Image, Box]:
    """Return a frame of `shape` with `glyph` near its center, and the glyph's box.

    With `stretch_probability`, a glyph that is not narrow is stretched across the frame.
    """
    rows, columns = shape
    height = height_fraction * rows
    width = height * glyph.width / glyph.height * rng.sample_log_uniform(0.78, 1.3)
    if glyph.width > 0.35 * glyph.height and rng.sample_bool(stretch_probability):
        width = columns * rng.uniform(0.7, 1)
    height *= min(1.4 * columns / width, 1)
    size = max(round(min(width, columns)), 1), max(round(height), 1)
    left, top = _sample_offset(columns - size[0], rng), _sample_offset(rows - size[1], rng)
    resampling = Image.Resampling.BOX if height < glyph.height else Image.Resampling.BILINEAR
    frame = Image.new("L", (columns, rows))
    frame.paste(glyph.resize(size, resampling), (left, top))
    return frame, (left, top, left + size[0], top + size[1])


def rasterize_glyph(
    glyph: Image.Image, shape: Shape, height_fraction: float, rng: LineRng
) -> Array:
    """Return a mask of `shape`: `glyph`, shrunk and cut at a random threshold."""
    frame, _ = position_glyph(glyph, (4 * shape[0], 4 * shape[1]), height_fraction, rng, 0.22)
    coverage = np.asarray(frame.reduce(4))
    return coverage > rng.uniform(0.33, 0.58) * coverage.max()


def draw_on_grid(character: str, rng: LineRng) -> Array:
    """Return a mask with `character` drawn pixel by pixel, as in a text editor."""
    rows, columns = choose_grid_shape(rng)
    height = max(rows - rng.choice((0, 0, 0, 1, 2, 2, 3)), 5)
    width = min(max(round(height * rng.uniform(0.5, 1)), 3), columns)
    style = (
        rng.sample_weighted({"bars": 5, "lines": 6, "matrix": 1.5})
        if character.isdigit()
        else "lines"
    )
    if style == "bars":
        glyph = draw_bars(int(character), (height, width), rng)
    elif style == "matrix" and height >= typeset.MATRIX_HEIGHT and width >= typeset.MATRIX_WIDTH:
        dots = typeset.decode_matrix_glyph(rng.choice(typeset.MATRIX_VARIANTS[character])).image
        size = round(dots.width * width / typeset.MATRIX_WIDTH), height
        glyph = np.asarray(dots.resize(size, Image.Resampling.NEAREST)) > 0
    else:
        glyph = _draw_lines(character, (height, width), rng)
    return _pad_to_grid(glyph, (rows, columns), rng)


def draw_segments_on_grid(digit: int, rng: LineRng) -> Array:
    """Return a mask with `digit` in seven segments that leave their corners and junctions open."""
    rows, columns = choose_grid_shape(rng)
    height = max(rows - rng.choice((0, 0, 0, 1, 2)), 5)
    width = min(max(round(height * rng.uniform(0.55, 0.95)), 3), columns)
    bar_height = rng.randint(1, max(height // 5, 1)) if rng.sample_bool(0.3) else 1
    bar_width = rng.randint(1, max(width // 3, 1) if width < 8 else 2)
    middle_row = (height - bar_height + rng.randint(0, 1)) // 2
    inset = rng.randint(1, bar_width)
    upper_rows, lower_rows = (
        slice(bar_height, middle_row),
        slice(middle_row + bar_height, -bar_height),
    )
    regions = {
        "a": np.s_[:bar_height, inset:-inset],
        "g": np.s_[middle_row : middle_row + bar_height, inset:-inset],
        "d": np.s_[-bar_height:, inset:-inset],
        "f": np.s_[upper_rows, :bar_width],
        "e": np.s_[lower_rows, :bar_width],
        "b": np.s_[upper_rows, -bar_width:],
        "c": np.s_[lower_rows, -bar_width:],
    }
    glyph = np.zeros((height, width), bool)
    for segment in rng.choice(SEGMENT_VARIANTS[str(digit)]):
        glyph[regions[segment]] = True
    return _pad_to_grid(glyph, (rows, columns), rng)


def corrupt_mask(mask: Array, rng: LineRng, is_builtin: bool = False) -> Array:
    """Return `mask` under a random corruption, as grayscale with 127.5 for an unknown pixel.

    The built-in font gets the widest range of corruptions, and grids under 10 rows the mildest.
    """
    severity = 1 if is_builtin else OTHER_FONT_SEVERITY * min(len(mask) / 10, 1) ** 2
    kind = rng.sample_weighted(BUILTIN_CORRUPTION_MIXTURE if is_builtin else CORRUPTION_MIXTURE)
    levels: dict[str, float] = {"noise": 0}
    if kind != "none" and rng.sample_bool(0.3):
        levels["noise"] = rng.uniform(0, 0.14 * severity)
    if kind in MAX_LEVELS:
        levels[kind] = MAX_LEVELS[kind] * severity * rng.uniform(0 if kind == "noise" else 0.1, 1)
    if is_builtin and (kind == "shift" or rng.sample_bool(0.15)):
        levels["shift"] = rng.choice((1, 1, 1, 2, 3))
    states = to_bipolar(mask)[None]
    corrupted = Corruption.from_levels(**levels).corrupt_bitmaps(
        states, np.random.default_rng(rng.getrandbits(32))
    )
    if kind == "noise" and rng.sample_bool(0.05):  # specks, which only add foreground
        corrupted = np.maximum(corrupted, states)
    return (corrupted[0] + 1.0) * 127.5


def _draw_lines(character: str, shape: Shape, rng: LineRng) -> Array:
    """Return a mask of `shape` that the strokes of `character` fill, one or two pixels thick."""
    height, width = shape
    strokes = generate_strokes(character, rng.uniform(0, 0.6), rng)
    points = np.concatenate(strokes)
    glyph_width, glyph_height = np.ptp(points, axis=0)
    frame_width = max(glyph_width, 0.5 if character == "1" else 0.05)
    origin = points.min(axis=0) - ((frame_width - glyph_width) / 2, 0)
    extra_columns = int(width > 5 and rng.sample_bool(0.5))
    extra_rows = int(extra_columns and height > 8 and rng.sample_bool(0.5))
    scales = (width - 1 - extra_columns) / frame_width, (height - 1 - extra_rows) / glyph_height
    image = Image.new("L", (width, height))
    for stroke in strokes:
        ImageDraw.Draw(image).line(np.rint((stroke - origin) * scales).ravel().tolist(), 255)
    mask = np.asarray(image) > 0
    mask |= np.roll(mask, extra_columns, axis=1)
    return mask | np.roll(mask, extra_rows, axis=0)


def _pad_to_grid(glyph: Array, shape: Shape, rng: LineRng) -> Array:
    """Return a mask of `shape` with the mask `glyph` near its center."""
    height, width = glyph.shape
    top, left = _sample_offset(shape[0] - height, rng), _sample_offset(shape[1] - width, rng)
    mask = np.zeros(shape, bool)
    mask[top : top + height, left : left + width] = glyph
    return mask


def _sample_offset(slack: int, rng: LineRng) -> int:
    """Return a central offset for a glyph that is `slack` pixels smaller than its frame."""
    offset = round(slack * rng.gauss(0.5, 0.22))
    return min(max(offset, min(slack, 0)), max(slack, 0))
