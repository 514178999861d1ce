"""Read cities from a TSPLIB file, or a table of coordinates with an optional header and names."""

import math
import os
import re
from typing import NamedTuple

import numpy as np
lazy from numpy.typing import ArrayLike

from hopcli.core import limits
from hopcli.core.arrays import Array, to_numeric_array
from hopcli.core.errors import HopcliError, emit_warning, prefix_errors
from hopcli.core.validation import validate_path
from hopcli.formats import tsplib
from hopcli.formats.sources import read_normalized_text
from hopcli.formats.text.blocks import is_index_sequence
from hopcli.formats.text.dialect import Dialect, find_delimiter
from hopcli.formats.text.lines import LINE_BREAK_SENTINEL, join_multiline_cells

MIN_CITIES = 3
MAX_LINE_LENGTH = 1_000  # characters; the rest of a line is ignored
# The words in a column title that identify each of the two axes.
PLANAR_AXES = ({"x", "easting"}, {"y", "northing"})
GEOGRAPHIC_AXES = ({"lon", "long", "lng", "longitude"}, {"lat", "latitude"})
NAME_TITLES = frozenset({"name", "city", "town", "place", "label"})

# A line that starts with #, unless it is a spreadsheet error such as #DIV/0! or a header.
_COMMENT = re.compile(
    r"\s*#(?![A-Z/0]+[!?]|N/A|[\w ,;\t]*\b(x[ ,;\t]+y|lat|latitude)\b[\w ,;\t]*$)"
)
_UNIT = re.compile(r"[(\[].*")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average)\b", re.I)

type Header = list[set[str]]  # the lowercase words in each column title


class Cities(NamedTuple):
    """The input of a traveling salesman problem."""

    names: list[str]
    coordinates: Array  # (n, 2); empty if a TSPLIB file has only `distances`
    metric: str = "EUCLIDEAN"  # or "GREAT_CIRCLE" for (longitude, latitude), or one of TSPLIB's
    distances: Array | None = None  # (n, n), for the metric "EXPLICIT"


class _Row(NamedTuple):
    line_number: int
    cells: list[str]


def load_cities(source: str | os.PathLike[str] | ArrayLike) -> Cities:
    """Return the cities in `source`, which is the path of a file or (n, 2) coordinates."""
    if isinstance(source, str | os.PathLike):
        path = validate_path("cities", source)
        with prefix_errors(path):
            text = read_normalized_text(path, limits.MAX_CITY_FILE_BYTES)
            return _parse_tsplib(text) if tsplib.SIGNATURE.search(text) else parse_cities(text)
    coordinates = to_numeric_array(source, "the cities").astype(float)
    if coordinates.shape[1:] != (2,) or len(coordinates) < MIN_CITIES:
        raise HopcliError(
            f"the cities have shape {coordinates.shape}; give (n, 2), with {MIN_CITIES} or more"
        )
    _check_city_limit(len(coordinates))
    return Cities([str(index) for index in range(len(coordinates))], coordinates)


def _parse_tsplib(text: str) -> Cities:
    """Parse the TSPLIB file `text`."""
    metric, city_count, table, distances = tsplib.parse_problem(text)
    cities = Cities([str(index + 1) for index in range(city_count)], np.empty((0, 2)))
    if table or distances is None:
        cities = parse_cities(table)
    if city_count not in (0, len(cities.names)):
        raise HopcliError(f"it lists {len(cities.names)} cities; correct that or its DIMENSION")
    return cities._replace(metric=metric, distances=distances)


def parse_cities(text: str) -> Cities:
    """Parse the cities in `text`, with a warning for each summary line that is skipped."""
    dialect, rows = _split_rows(text)
    header = _extract_header(rows, dialect)
    if len(rows) > 1 and not header and _is_column_number_row(rows, dialect):
        del rows[0]
    while len(rows) > 1 and _is_summary_row(rows[-1], rows[-2]):
        emit_warning(f"Line {rows.pop().line_number} is read as a summary, and not as a city.")
    _check_city_limit(len(rows))
    if len(rows) < MIN_CITIES:
        raise HopcliError(
            f"a tour needs {MIN_CITIES} cities and the file has {len(rows)}; "
            "write x,y or name,x,y on each line"
        )

    columns, is_geographic = _find_coordinate_columns(rows, header, dialect)
    coordinates = [_parse_coordinates(row, columns, len(rows[0].cells), dialect) for row in rows]
    names = [
        _extract_name(row.cells, columns, header, dialect) or str(index)
        for index, row in enumerate(rows)
    ]
    if len(set(names)) <= len(names) / 2:  # text that repeats this much is a remark, not a name
        names = [str(index) for index in range(len(names))]
    return Cities(names, np.array(coordinates), "GREAT_CIRCLE" if is_geographic else "EUCLIDEAN")


def _check_city_limit(city_count: int) -> None:
    """Raise HopcliError if `city_count` exceeds the limit."""
    hint = "the network needs n² neurons, so give fewer"
    limits.check_limit(city_count, limits.MAX_CITIES, "cities", hint)


def _split_rows(text: str) -> tuple[Dialect, list[_Row]]:
    """Return the dialect of `text`, and a row for each line that is neither blank nor a comment."""
    raw_lines = text.replace("\0", "").split("\n")
    raw_lines, line_numbers = join_multiline_cells(raw_lines, np.arange(1, len(raw_lines) + 1))
    lines = {
        number: re.sub(r"^\s*#\s+", "", line[:MAX_LINE_LENGTH]).replace(LINE_BREAK_SENTINEL, " ")
        for number, line in zip(line_numbers.tolist(), raw_lines, strict=True)
        if re.search(r"\w", line) and not _COMMENT.match(line)
    }
    for number, line in lines.items():
        if not re.search(r"\w", line):
            raise HopcliError(
                f"line {number}: no value in its first {MAX_LINE_LENGTH:,} characters; shorten it"
            )
    dialect = Dialect(find_delimiter(list(lines.values())))
    rows = [
        _Row(number, [cell.strip() for cell in dialect.split_cells(line)])
        for number, line in lines.items()
    ]
    # Drop the trailing columns that are empty in every row.
    width = max(
        (index + 1 for row in rows for index, cell in enumerate(row.cells) if cell), default=0
    )
    return dialect, [_Row(row.line_number, row.cells[:width]) for row in rows]


def _extract_header(rows: list[_Row], dialect: Dialect) -> Header:
    """Remove the leading titles, headers and city count from `rows`, and return the header.

    That is the first of them that names two axes, or else the last.
    """
    header: Header = []
    while rows and (_is_heading(rows[0].cells, dialect) or len(rows[0].cells) == 1):
        titles = [cell for cell in rows.pop(0).cells if not _UNIT.fullmatch(cell)]
        if not any(_find_named_columns(header, axes) for axes in (PLANAR_AXES, GEOGRAPHIC_AXES)):
            header = [set(re.findall(r"[a-z]+", title.lower())) for title in titles]
    return header


def _is_heading(cells: list[str], dialect: Dialect) -> bool:
    """Return whether `cells` are a title or a header, and not a city with a typo."""
    number_count = sum(_is_number(cell, dialect) for cell in cells)
    is_prose = dialect.delimiter is None and len(cells) > 3 and number_count == 1
    return number_count == 0 or is_prose or cells == ["", "0", "1"]


def _is_column_number_row(rows: list[_Row], dialect: Dialect) -> bool:
    """Return whether the first of `rows` is a data frame's header 0,1...; raise if ambiguous."""
    (line_number, cells), (_, next_cells) = rows[:2]
    if cells == ["0", "1"] and (dialect.delimiter or "." in "".join(next_cells)):
        raise HopcliError(
            f"line {line_number}: 0,1 could be a city or a header; "
            f"put the line x{dialect.delimiter or ' '}y above a city, or in place of a header"
        )
    has_names = not all(_is_number(cell, dialect) for cell in next_cells)
    return cells[0] == "0" and is_index_sequence(cells) and has_names


def _is_summary_row(row: _Row, previous_row: _Row) -> bool:
    """Return whether the last `row` names a total; raise if it only lacks its first cell."""
    is_summary = any(map(_SUMMARY.match, row.cells))
    if not is_summary and previous_row.cells[0] and not row.cells[0]:
        raise HopcliError(f"line {row.line_number}: fill in its first cell, or delete a total")
    return is_summary


def _find_coordinate_columns(
    rows: list[_Row], header: Header, dialect: Dialect
) -> tuple[list[int], bool]:
    """Return the indices of the two coordinate columns, and whether they are geographic.

    A negative index counts from the end of each row.
    """
    planar_columns = _find_named_columns(header, PLANAR_AXES)
    columns = planar_columns or _find_named_columns(header, GEOGRAPHIC_AXES)
    if not columns:
        return _find_numeric_columns(rows, dialect), False
    # A header may omit the row names, and spaces may have split a name or a title in two.
    first_cells = rows[0].cells
    starts_with_numbers = all(_is_number(cell, dialect) for cell in first_cells[: max(columns) + 1])
    if len(first_cells) > len(header) or not (starts_with_numbers or dialect.delimiter):
        columns = [column - len(header) for column in columns]
    return columns, not planar_columns


def _find_named_columns(header: Header, axes: tuple[set[str], set[str]]) -> list[int]:
    """Return the column of each of the `axes`, or [] unless `header` names each exactly once."""
    matches = [[index for index, words in enumerate(header) if words & axis] for axis in axes]
    if all(len(columns) == 1 for columns in matches):
        return [columns[0] for columns in matches]
    return []


def _find_numeric_columns(rows: list[_Row], dialect: Dialect) -> list[int]:
    """Return the two numeric columns of `rows` other than a row index, or else the last two."""
    width = min(len(row.cells) for row in rows)
    # A name with spaces may be at either end, so count from the right and then from the left.
    for indices in (range(-width, 0), range(width)):
        columns = {index: [row.cells[index] for row in rows] for index in indices}
        numeric = [
            index
            for index, cells in columns.items()
            if 2 * sum(_is_number(cell, dialect) for cell in cells) > len(rows)
        ]
        if len(numeric) == 3:
            if is_index_sequence(columns[numeric[0]]):
                del numeric[0]
            elif is_index_sequence(columns[numeric[-1]]):
                del numeric[-1]
        if len(numeric) > 2:
            raise HopcliError(
                "it has more than two columns of numbers; name the two with a header x,y"
            )
        if len(numeric) == 2:
            return numeric
    return [-2, -1]


def _parse_coordinates(
    row: _Row, columns: list[int], expected_width: int, dialect: Dialect
) -> list[float]:
    """Return the values of `row` in the two `columns`, or raise HopcliError if it is malformed."""
    cells = row.cells
    if all(-len(cells) <= column < len(cells) for column in columns):
        coordinates = [dialect.parse_cell(cells[column]) for column in columns]
        may_have_split_name = not (dialect.delimiter or _is_number(cells[0], dialect))
        has_valid_width = len(cells) == expected_width or may_have_split_name
        if has_valid_width and not math.isnan(sum(coordinates)):
            return coordinates
    raise HopcliError(
        f"line {row.line_number}: cannot read this line as a city; write x,y or name,x,y"
    )


def _extract_name(cells: list[str], columns: list[int], header: Header, dialect: Dialect) -> str:
    """Return the city's name among the `cells` outside the coordinate `columns`, or ""."""
    coordinate_indices = [column % len(cells) for column in columns]
    other_cells = [
        cell for index, cell in enumerate(cells) if cell and index not in coordinate_indices
    ]
    words = [cell for cell in other_cells if not _is_number(cell, dialect)]
    if dialect.delimiter:  # only whitespace splits a name into several cells
        titled_names = [
            cell
            for cell, title in zip(cells, header, strict=False)
            if title & NAME_TITLES and cell in words
        ]
        words = (titled_names or words)[:1]
    return " ".join(words or other_cells[:1])


def _is_number(cell: str, dialect: Dialect) -> bool:
    """Return whether `dialect` can parse `cell`."""
    return not math.isnan(dialect.parse_cell(cell))
