"""Digits of straight bars, as people type them on a small grid."""

import numpy as np

from hopcli.core.arrays import Array, Shape
from hopcli.training.lines.rng import LineRng

# The variants of each digit, in seven-segment notation: a, g and d are horizontal, from the top;
# f and e are on the left, and b and c on the right. In addition, i is a central stem, and j is a
# serif at its top left.
BAR_VARIANTS = frozendict(
    {
        0: ("abcdef",),
        1: ("i", "ij", "ijd"),
        2: ("abged",),
        3: ("abgcd",),
        4: ("fgbc",),
        5: ("afgcd",),
        6: ("afgecd", "fgecd"),
        7: ("abc", "abc", "fabc"),
        8: ("abcdefg",),
        9: ("abfgcd", "abfgc"),
    }
)


def draw_bars(digit: int, shape: Shape, rng: LineRng) -> Array:
    """Return a mask of `shape` that `digit` fills, with bars of random thickness."""
    height, width = shape
    max_bar_width = max((width - 1) // 2, 1)
    # The thickness of the horizontal bars, and of the vertical ones.
    bar_height = rng.randint(1, max((height - 2) // 3, 1))
    bar_width = rng.randint(1, min(bar_height + 1, max_bar_width))
    if rng.sample_bool(0.5):
        bar_height = bar_width = min(max(round(height / 5), 1), max_bar_width)
    middle_row = (height - bar_height + rng.choice((-1, 0, 0, 0, 1, 1))) // 2
    if digit == 4:
        middle_row += rng.randint(0, 2)
    middle_row = min(max(middle_row, bar_height + 1), height - 2 * bar_height - 1)
    stem_column = (width - bar_width + rng.randint(0, 1)) // 2
    upper_rows = slice(middle_row + bar_height)
    lower_rows = slice(middle_row, None)
    regions: dict[str, slice | tuple[slice, slice]] = {
        "a": np.s_[:bar_height],
        "g": np.s_[middle_row : middle_row + bar_height],
        "d": np.s_[-bar_height:],
        "f": np.s_[upper_rows, :bar_width],
        "e": np.s_[lower_rows, :bar_width],
        "b": np.s_[upper_rows, -bar_width:],
        "c": np.s_[lower_rows, -bar_width:],
        "i": np.s_[:, stem_column : stem_column + bar_width],
        "j": np.s_[rng.randint(0, 1) : bar_height + 1, stem_column // 2 : stem_column],
    }
    foreground = np.zeros(shape, bool)
    for bar in rng.choice(BAR_VARIANTS[digit]):
        foreground[regions[bar]] = True
    return (
        _round_corners(foreground)
        if digit not in (1, 4, 7) and rng.sample_bool(0.4)
        else foreground
    )


def _round_corners(foreground: Array) -> Array:
    """Clear the pixels of the (H, W) mask `foreground` where segments meet in an outer corner."""
    padded = np.pad(foreground, 2)
    extends_vertically = padded[:-4, 2:-2] | padded[4:, 2:-2]
    extends_horizontally = padded[2:-2, :-4] | padded[2:-2, 4:]
    is_inside_column = padded[1:-3, 2:-2] & padded[3:-1, 2:-2]
    is_inside_row = padded[2:-2, 1:-3] & padded[2:-2, 3:-1]
    is_corner = extends_vertically & extends_horizontally & ~is_inside_column & ~is_inside_row
    return foreground & ~is_corner
