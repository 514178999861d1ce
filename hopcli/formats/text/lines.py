"""Normalize lines, so that each holds a whole row and each label precedes its pattern."""

import re

import numpy as np

from hopcli.core.arrays import Array

LINE_BREAK_SENTINEL = "\ue000"  # replaces a line break inside a quoted cell
MAX_CELL_LINES = 20
_UNCLOSED_CELL = re.compile(r'(?:^|[,;\t])"(?:[^"]|"")*+$')
_LABELED_DRAWING = re.compile(r"(\w{1,40})[,;:\t ]+(?!0\.0)([^\s,;]{12,})\s*")


def join_multiline_cells(lines: list[str], line_numbers: Array) -> tuple[list[str], Array]:
    """Join the `lines` that a quoted cell spans, and return them with their `line_numbers`.

    `lines` may be modified.
    """
    unbalanced = [index for index, line in enumerate(lines) if line.count('"') % 2]
    is_kept = np.ones(len(lines), bool)
    for first, last in zip(unbalanced[::2], unbalanced[1::2], strict=False):
        if last - first < MAX_CELL_LINES and _UNCLOSED_CELL.search(lines[first]):
            lines[first] = LINE_BREAK_SENTINEL.join(lines[first : last + 1])
            is_kept[first + 1 : last + 1] = False
    kept_lines = [line for line, keep in zip(lines, is_kept.tolist(), strict=True) if keep]
    return kept_lines, line_numbers[is_kept]


def split_labeled_drawings(lines: list[str], line_numbers: Array) -> tuple[list[str], Array]:
    """Split each of `lines` such as `T,###.#..#..#.` into a tag and a row, if the last is one."""

    def split_line(line: str) -> list[str]:
        match = _LABELED_DRAWING.fullmatch(line)
        is_drawing = match and len(set(match[2]) - {"?"}) <= 2
        return [f"# label: {match[1]}", match[2]] if match and is_drawing else [line]

    if len(split_line(next((line for line in reversed(lines) if line.strip()), ""))) == 1:
        return lines, line_numbers
    parts = list(map(split_line, lines))
    return [line for part in parts for line in part], line_numbers.repeat(list(map(len, parts)))
