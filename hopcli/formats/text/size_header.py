"""Match the integers above the first pattern, such as `10 10 3`, to the sizes of the data."""

import math
import re
from collections import Counter
from itertools import permutations

from hopcli.core.arrays import Array, Shape, format_shape
from hopcli.core.errors import HopcliError
from hopcli.formats.table_shape import can_reshape

MAX_HEADER_LINES = 5
_MIN_FLAT_WIDTH = 25
_SIZE_LINE = re.compile(r"\s*((?:[1-9]\d{0,6}+[\s,;x]*+){1,4}+)(?:(?:\(|(?<=\s)[#%/]).*)?")


def parse_sizes(line: str) -> list[int]:
    """Return the integers of `line` if it has one to four and at most a comment, or else []."""
    match = _SIZE_LINE.fullmatch(line)
    return [int(digits) for digits in re.findall(r"\d+", match[1])] if match else []


def find_header_shape(sizes: list[int], tables: Array, hinted_shape: Shape | None) -> Shape | None:
    """Return the shape that `sizes` state for the (blocks, height, width) `tables`, if any.

    The sizes have no fixed order. Two of them are the sides, or one is the pixel count.
    """
    _, height, width = tables.shape
    shapes = list(permutations(sizes, 2))
    shapes.sort(key=lambda pair: (pair != (height, width), pair != hinted_shape, pair[1] != width))
    if len(sizes) > 1 and min(height, width) > 1:
        shapes += [(size // width, width) for size in sizes if size > width and not size % width]
    for shape in shapes:
        count = tables.size // math.prod(shape)
        # The sizes of a single wide table may instead be the counts of patterns and of pixels.
        may_be_flat = count == 1 and shape[1] == width >= min(2 * shape[0], _MIN_FLAT_WIDTH)
        if not may_be_flat and can_reshape(tables, shape) and has_sizes(sizes, count, shape):
            return shape
    return None


def has_sizes(sizes: list[int], count: int, shape: Shape) -> bool:
    """Return whether each of `sizes` is a different size of `count` patterns of `shape`."""
    return Counter(sizes) <= Counter([count, *shape, math.prod(shape)])


def check_header(header: dict[int, list[int]], patterns: Array, hinted_shape: Shape | None) -> None:
    """Raise if a `header` that states no shape contradicts `patterns`, or leaves them flat."""
    count, height, width = patterns.shape
    sizes: list[int] = []
    for line_number, line_sizes in header.items():
        sizes += line_sizes
        if not has_sizes(sizes, count, (height, width)):
            raise HopcliError(
                f"line {line_number}: this header does not match the data, which is {count:,} of "
                f"{format_shape((height, width))}; correct the line, or delete it"
            )
        if height == 1 and width in line_sizes and hinted_shape != (height, width):
            raise HopcliError(
                f"line {line_number}: this header gives {width} pixels but no shape; "
                "give `shape=RxC`"
            )
