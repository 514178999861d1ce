"""Read ground-truth tables, whose columns `file` and `text` give the text in each image."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from hopcli.core.errors import HopcliError, emit_warning, prefix_errors
from hopcli.core.text import restore_formula, summarize_names
from hopcli.formats.files import read_text_file
from hopcli.formats.sources import Source
from hopcli.formats.text.reader import normalize_typography

REQUIRED_COLUMNS = ("file", "text")
_HEADER_LINE = re.compile(r"^(?=.*\b(?:file|source)\b)(?=.*\btext\b).*[,;\t]", re.I | re.M)
_NUMBER_TEXT = re.compile(r"[0-9.,\s-]*")


def read_truth(name: str, images: Sequence[Source]) -> list[str]:
    """Return the text of each of `images`, from the table in the file `name`.

    A row identifies its image by a path relative to the table's directory, or else to the
    working directory. If no such file exists, the last components of the image's path suffice.
    """
    with prefix_errors(name):
        text_by_file = _parse_table(read_text_file(name))
        named_paths = {file: _resolve_row_path(Path(name).parent, file) for file in text_by_file}
        file_by_real_path = {path: file for file, path in named_paths.items() if path}
        matched_paths: dict[str, str] = {}  # the real path of the image that each row matched
        texts = []
        for image in images:
            if image.path is None:
                raise HopcliError("its rows name files; give the images as files or a directory")
            real_path = os.path.realpath(image.path)
            file = file_by_real_path.get(real_path) or _match_path_end(image.path, text_by_file)
            if file is None:
                raise HopcliError(
                    f"no row names {image.name}; add one, with no text if it shows no number"
                )
            if named_paths[file] not in (None, real_path):
                raise HopcliError(
                    f"its row {file} names {named_paths[file]}, and not {image.name}; "
                    "put a table for these images in their directory"
                )
            if matched_paths.setdefault(file, real_path) != real_path:
                raise HopcliError(f"{file} could be any of several images; add its directory")
            texts.append(text_by_file[file])
        missing_files = [
            file for file, path in named_paths.items() if not path and file not in matched_paths
        ]
        if missing_files:
            emit_warning(f"{name} names {summarize_names(missing_files)}, which no input matches.")
        return texts


def _resolve_row_path(table_directory: Path, file: str) -> str | None:
    """Return the real path of the existing file that a row's `file` names, or None."""
    paths = table_directory / file, Path(file)
    return next((os.path.realpath(path) for path in paths if path.exists()), None)


def _match_path_end(path: Path, text_by_file: Mapping[str, str]) -> str | None:
    """Return the longest key of `text_by_file` that equals the last components of `path`."""
    components = path.absolute().parts
    endings = ("/".join(components[start:]) for start in range(1, len(components)))
    return next((ending for ending in endings if ending in text_by_file), None)


def _parse_table(table: str) -> dict[str, str]:
    """Return the text of each file in the CSV document `table`. Errors give the line number."""
    header_match = _HEADER_LINE.search(table)
    header_start = header_match.start() if header_match else 0
    # Blank any title above the header, but keep the line numbers.
    table = "\n" * table.count("\n", 0, header_start) + table[header_start:]
    delimiter_match = re.match(r"[^,;\t\n]*([,;\t])", table.lstrip())
    reader = csv.reader(
        io.StringIO(table, newline=""),
        delimiter=delimiter_match[1] if delimiter_match else ",",
        skipinitialspace=True,
        strict=True,
    )
    try:
        return _parse_rows([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    except HopcliError as error:
        message = str(error)
    except csv.Error as error:
        message = f"{error}; check its quotes"
    raise HopcliError(f"line {max(reader.line_num, 1)}: {message}")


def _parse_rows(rows: Iterator[list[str]]) -> dict[str, str]:
    """Return the text of each file in `rows`, the first of which is the header."""
    header = [name.lower() for name in next(rows, [])]
    if "source" in header and "file" not in header:
        raise HopcliError("this is a table of results; rename its column source to file")
    if any(header.count(name) != 1 for name in REQUIRED_COLUMNS):
        raise HopcliError("the header must name two columns; write file,text")
    file_column, text_column = map(header.index, REQUIRED_COLUMNS)

    text_by_file: dict[str, str] = {}
    for row in rows:
        if any(row[len(header) :]):
            raise HopcliError(
                'there are more cells than columns; quote a text with a comma, as in "1,250"'
            )
        if len(row) <= max(file_column, text_column):
            raise HopcliError(
                "there are fewer cells than columns; for no number, leave the cell empty"
            )
        file = str(PurePosixPath(restore_formula(row[file_column]).replace("\\", "/")))
        text = _normalize_text(restore_formula(row[text_column]))
        if text_by_file.setdefault(file, text) != text:
            raise HopcliError(f"{file} already has another text; keep one of its rows")
    return text_by_file


def _normalize_text(text: str) -> str:
    """Validate the cell `text`, and normalize its minus signs, spaces and line breaks."""
    text = normalize_typography(text).removeprefix("'").replace("\\n", "\n")
    if not _NUMBER_TEXT.fullmatch(text):
        raise HopcliError(
            f"{text[:30]!r} is not a number; write only digits, points, commas and minus signs"
        )
    return "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
