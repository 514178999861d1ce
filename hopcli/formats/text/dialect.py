"""Detect and parse the dialect of a text file: its delimiter and its pixel symbols."""

import csv
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from hopcli.core.errors import HopcliError

FOREGROUND_SYMBOLS = "#*xX@+█■●▓⬛1"
BACKGROUND_SYMBOLS = ".·-_░□○⬜0"
# Of two symbols, the one with the higher rank is the foreground. Any other symbol has rank 0.
_SYMBOL_RANKS = frozendict(
    dict.fromkeys(BACKGROUND_SYMBOLS, -4) | dict.fromkeys(FOREGROUND_SYMBOLS, 2)
) | {"0": -3, "o": -2, "O": -2, "+": 1}
DELIMITERS = ";\t|,"  # in order of precedence
UNKNOWN_PIXEL = 2.0**-120  # a sentinel, since NaN marks a cell that cannot be parsed
PIXEL_VALUES = (-1, 0, 1, 255, UNKNOWN_PIXEL)
KEYWORD_VALUES = frozendict(
    {"true": 1.0, "false": 0.0, ".": 0.0, "?": UNKNOWN_PIXEL, "nan": UNKNOWN_PIXEL}
)

_MAX_NUMBER_LENGTH = 40  # characters
_MIN_DRAWING_SIZE = 8  # characters, for symbols that have no rank
_NEUTRAL_CHARACTERS = frozenset(DELIMITERS + ' "?')  # these occur in every dialect
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?", re.ASCII)
_SINGLE_PIXEL = re.compile(r"[-+]?(?:\d|255)(?:\.0*)?|nan", re.I)
_QUOTED_LABEL = re.compile(r'^"(?:[^"]|"")*"(?=[,;]-?1)')  # it may contain any character
_TRAILING_COMMENT = re.compile(r"\s(?:#|%|//).*")


@dataclass(frozen=True)
class Dialect:
    """The syntax of the pixel rows in one file, which is ASCII art or a table of numbers."""

    delimiter: str | None  # None for any whitespace, or "" if each character is a cell
    foreground: str = ""  # the symbols of ASCII art; both are empty for a table of numbers
    background: str = ""
    is_sparse: bool = False  # whether background cells are left empty

    @classmethod
    def from_lines(cls, numbered_lines: Mapping[int, str]) -> Self:
        """Detect the dialect of most of a sample of lines, which ignores titles and typos."""
        lines = [_QUOTED_LABEL.sub("", line) for line in numbered_lines.values()]
        symbols = _find_symbols(lines)
        rows = [line for line in lines if set() < set(line) - _NEUTRAL_CHARACTERS <= set(symbols)]
        delimiter = find_delimiter(rows)
        is_on_spaces = len(symbols) == 1 and not delimiter and _has_uneven_spacing(rows)
        art_lines = rows if is_on_spaces else [row for row in rows if not _is_number_row(row)]
        other_lines = [line for line in lines if line not in art_lines]
        numeric_lines = list(filter(_is_numeric, other_lines))
        ranks = [_SYMBOL_RANKS.get(symbol, 0) for symbol in symbols]
        min_size = sum(map(len, numeric_lines))
        if 0 in ranks:  # short words and underlines have few symbols too
            text_size = sum(len(line) for line in other_lines if not line.startswith(("#", "%")))
            min_size = max(text_size, _MIN_DRAWING_SIZE)
        if sum(map(len, art_lines)) <= min_size:
            return cls._from_numeric_lines(numeric_lines)

        if len(symbols) == 1 and (is_on_spaces or ranks[0] >= _SYMBOL_RANKS["o"]):
            return cls(delimiter or "", symbols[0], is_sparse=True)
        if len(symbols) == 2 and ranks[0] == ranks[1]:
            raise HopcliError(
                f"line {list(numbered_lines)[lines.index(rows[0])]}: either {symbols[0]!r} or "
                f"{symbols[1]!r} could be the foreground; replace it with 1, and the other with 0"
            )
        is_spaced = 2 * sum(" " in row.strip() for row in rows) > len(rows)
        return cls(delimiter or (None if is_spaced else ""), "".join(symbols[1:]), symbols[0])

    @classmethod
    def _from_numeric_lines(cls, lines: Sequence[str]) -> Self:
        """Detect the dialect of `lines` of numbers."""
        rows = [_TRAILING_COMMENT.sub("", line) for line in lines]
        dense = cls(find_delimiter(rows))
        cells = {cell.strip() for row in rows for cell in dense.split_cells(row)}
        is_sparse = "" in cells and not any(dense.parse_cell(cell) <= 0 for cell in cells)
        if dense.delimiter == "\t" and not is_sparse:
            return cls(None)  # tabs that align columns may be doubled, or mixed with spaces
        return cls(dense.delimiter, is_sparse=is_sparse)

    @property
    def has_space_background(self) -> bool:
        """Whether this is ASCII art whose background pixels are spaces."""
        return self.delimiter == "" and self.is_sparse

    def split_cells(self, line: str) -> list[str]:
        """Return the cells of `line`."""
        if self.delimiter == "":
            return list(line if self.is_sparse else line.strip())
        if self.delimiter is None:
            return self._strip_trailing_comment(line).rstrip(" \t;,").split()
        if '"' in line:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return self._strip_trailing_comment(line).split(self.delimiter)

    def parse_cell(self, cell: str) -> float:
        """Return the value of `cell`, UNKNOWN_PIXEL for an unknown one, or NaN if it is invalid."""
        cell = cell.strip(" \t\"'") if cell != "'" else cell
        if not cell:
            return 0.0 if self.is_sparse else math.nan
        if self.foreground or self.background:
            values = {self.foreground: 1.0, self.background: 0.0, "?": UNKNOWN_PIXEL}
            return values.get(cell, values.get(cell.swapcase(), math.nan))
        if len(cell) < _MAX_NUMBER_LENGTH and _NUMBER.fullmatch(cell):
            return float(cell.replace(",", "."))
        return KEYWORD_VALUES.get(cell.lower(), math.nan)

    def is_comment(self, line: str) -> bool:
        """Return whether `line` is a comment, and not a row that starts with a comment marker."""
        text = line.lstrip(' \t"')
        if not text.startswith(("#", "%", "//", "```")):
            return False
        symbols = self.foreground + self.background
        if text[0] in symbols:  # a row of ASCII art, even with one typo in it
            letter_count = sum(char.isalnum() and char not in symbols for char in text)
            return letter_count > (0 if text[1:2] == " " and text[2:].isalnum() else 1)
        # A row may have a label such as %, or begin with a spreadsheet's #N/A.
        first_cell, *other_cells = self.split_cells(line) if self.delimiter else [line]
        value_count = sum(not math.isnan(self.parse_cell(cell)) for cell in other_cells if cell)
        is_row = 2 * value_count > len(other_cells)
        first_value = self.parse_cell(first_cell.lstrip("#%/ ") or "#")
        is_commented_out_row = line[0] != '"' and not math.isnan(first_value)
        return is_commented_out_row or not is_row

    def _strip_trailing_comment(self, line: str) -> str:
        """Remove the comment at the end of `line`, if the line starts with a number."""
        has_marker = not self.foreground and ("#" in line or "%" in line or "//" in line)
        if has_marker and re.match(r"\s*[-+\d]", line):
            return _TRAILING_COMMENT.sub("", line)
        return line


def find_delimiter(rows: Sequence[str]) -> str | None:
    """Return the first of DELIMITERS that occurs in more than half of `rows`, or None.

    A delimiter that only terminates a row of space-separated values does not count.
    """
    rows = [row.rstrip(" \t;,") if re.search(r"\w [-+\w]", row) else row for row in rows]
    for delimiter in DELIMITERS:
        if 2 * sum(delimiter in row for row in rows) > len(rows):
            return delimiter
    return None


def _find_symbols(lines: Sequence[str]) -> list[str]:
    """Return the two most common symbols in those `lines` that have at most two, by rank."""
    rows = [line.rstrip() for line in lines if len(set(line.lower()) - _NEUTRAL_CHARACTERS) < 3]
    # Labels are shorter than most rows, and rulers lack the spaces that most rows have.
    median_length = sorted(map(len, rows or [""]))[len(rows) // 2]
    rows = [row for row in rows if len(row) >= median_length]
    spaced_rows = [row for row in rows if " " in row]
    counts = Counter("".join(spaced_rows if 2 * len(spaced_rows) > len(rows) else rows))
    symbols = [symbol for symbol, _ in counts.most_common() if symbol not in _NEUTRAL_CHARACTERS]
    return sorted(symbols[:2], key=lambda symbol: _SYMBOL_RANKS.get(symbol, 0))


def _has_uneven_spacing(rows: Sequence[str]) -> bool:
    """Return whether the spaces in `rows` of one symbol are pixels, and not separators."""
    layouts = {re.sub(r"\S", "#", row.rstrip()) for row in rows}
    has_spaces = any(" " in row for row in rows)
    return has_spaces and len(layouts) > 1 and any(re.search("##|  |^ ", row) for row in layouts)


def _is_number_row(line: str) -> bool:
    """Return whether `line` holds separate numbers or a single pixel, and not packed symbols."""
    tokens = [token for token in re.findall(r"[^\s;,|\"]+", line) if token != "?"]
    syntax = _SINGLE_PIXEL if tokens == line.split() and len(tokens) == 1 else _NUMBER
    return all(syntax.fullmatch(token) or token.lower() == "nan" for token in tokens)


def _is_numeric(line: str) -> bool:
    """Return whether most tokens of `line` are numbers or keywords, under any delimiter."""
    token_counts = Counter(re.findall(r"[^\s;,|\"']+", _TRAILING_COMMENT.sub("", line)))
    value_count = sum(
        count
        for token, count in token_counts.items()
        if _NUMBER.fullmatch(token[:_MAX_NUMBER_LENGTH]) or token.lower() in KEYWORD_VALUES
    )
    return 2 * value_count > token_counts.total()
