"""Encode patterns in each output format, so that they read back identically."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from hopcli.core.arrays import Array, format_shape, infer_shape
from hopcli.core.errors import import_extra
from hopcli.core.patterns import Patterns
from hopcli.core.text import escape_formula, sanitize_file_stem
from hopcli.formats.table_shape import MAX_SHORT_VECTOR_SIZE
lazy from hopcli.formats.contact_sheet import encode_pbm, encode_png

_MAT_DESCRIPTION_BYTES = 116  # the length of the free text at the start of a MAT file


def format_patterns_text(patterns: Patterns) -> str:
    """Return `patterns` in hopcli's text format: a label line and a grid for each."""
    # Without a header, a single row or column could be read as a flattened square.
    needs_shape_header = 1 in patterns.shape and (
        infer_shape(patterns.size) != patterns.shape or patterns.size > MAX_SHORT_VECTOR_SIZE
    )
    header = f"# shape: {format_shape(patterns.shape)}\n" if needs_shape_header else ""
    grids = _format_pixels(patterns, " ", values_per_line=patterns.shape[1])
    return header + "\n".join(
        f"# label: {_quote_label(label)}\n{grid}"
        for label, grid in zip(patterns.labels, grids, strict=True)
    )


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` as CSV, escaping text that a spreadsheet would run as a formula."""
    escaped_rows = (
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(escaped_rows)
    return stream.getvalue()


def iter_pattern_records(*batches: Patterns) -> Iterator[dict[str, object]]:
    """Yield a JSON record with `label` and `state` for each pattern in `batches`.

    An unknown pixel is 0, or null if it would read as background for lack of a −1.
    """
    for batch in batches:
        pixels = batch.pixels
        if _is_zero_ambiguous(pixels):
            pixels = np.where(pixels, pixels, None)  # type: ignore[call-overload]
        for label, bitmap in zip(batch.labels, pixels, strict=True):
            yield {"label": label, "state": bitmap.tolist()}


def generate_file_stems(labels: Sequence[str]) -> Iterator[str]:
    """Yield a safe file stem for each of `labels`, unique even if case is ignored."""
    used_stems: set[str] = set()
    collision_counts: Counter[str] = Counter()
    for label in labels:
        base_stem = sanitize_file_stem(label)
        stem = base_stem
        while stem.casefold() in used_stems:
            collision_counts[base_stem] += 1
            stem = f"{base_stem}-{collision_counts[base_stem] + 1}"
        used_stems.add(stem.casefold())
        yield stem


def _is_zero_ambiguous(pixels: Array) -> bool:
    """Return whether one of `pixels` has a 0 but no −1, so that the 0 would read as background."""
    return bool((pixels.min(axis=(1, 2)) == 0).any())


def _format_pixels(patterns: Patterns, separator: str, values_per_line: int) -> list[str]:
    """Return each of `patterns` as lines of 1, -1 and ?, joined by the character `separator`.

    For speed, all pixels are formatted at once as three bytes: sign or NUL, digit, separator.
    """
    cells = np.empty((len(patterns), patterns.size, 3), np.uint8)
    cells[..., 0] = (patterns.states < 0) * np.uint8(ord("-"))
    cells[..., 1:] = ord("1"), ord(separator)
    cells[patterns.states == 0, 1] = ord("?")
    cells[:, values_per_line - 1 :: values_per_line, 2] = ord("\n")
    return [pattern.tobytes().replace(b"\0", b"").decode() for pattern in cells]


def _quote_label(label: str) -> str:
    """Return `label` as a JSON string if it would not read back unquoted, else unchanged."""
    is_plain = (
        label.isprintable()
        and label == label.strip()
        and not label.startswith('"')
        and (label.isascii() or label.isalnum())
    )
    return label if is_plain else json.dumps(label)


def _encode_csv(patterns: Patterns) -> bytes:
    """Return a CSV file with a header, and the label and pixels of one pattern in each row."""
    pixel_names = [f"r{row + 1}c{column + 1}" for row, column in np.ndindex(patterns.shape)]
    header = format_csv([["label", *pixel_names]])
    labels = [escape_formula(label).replace('"', '""') for label in patterns.labels]
    pixel_rows = _format_pixels(patterns, ",", values_per_line=patterns.size)
    lines = [f'"{label}",{pixels}' for label, pixels in zip(labels, pixel_rows, strict=True)]
    return (header + "".join(lines)).encode()


def _encode_json(patterns: Patterns) -> bytes:
    """Return a JSON file with a record for each of `patterns`."""
    return json.dumps({"patterns": list(iter_pattern_records(patterns))}).encode() + b"\n"


def _encode_npy(patterns: Patterns) -> bytes:
    """Return an .npy file of `patterns`, without their labels."""
    stream = io.BytesIO()
    np.save(stream, patterns.pixels_with_nan)
    return stream.getvalue()


def _encode_mat(patterns: Patterns) -> bytes:
    """Return a MAT file with `patterns` in the cell arrays `images` and `labels`."""
    images = np.empty(len(patterns), object)
    pixels = patterns.pixels_with_nan
    images[:] = list(
        np.where(pixels, pixels, np.nan) if _is_zero_ambiguous(pixels) else pixels * 1.0
    )
    variables = {"images": images, "labels": np.array(patterns.labels, object)}
    stream = io.BytesIO()
    import_extra("scipy.io", "matlab").savemat(stream, variables, do_compression=True)
    # SciPy's description has a timestamp, which would make the output differ between runs.
    description = b"MATLAB 5.0 MAT-file".ljust(_MAT_DESCRIPTION_BYTES)
    return description + stream.getvalue()[_MAT_DESCRIPTION_BYTES:]


# The encoder for each suffix. The lambdas defer the import of Pillow until an image is written.
WRITERS: frozendict[str, Callable[[Patterns], bytes]] = frozendict(
    {
        ".txt": lambda patterns: format_patterns_text(patterns).encode(),
        ".csv": _encode_csv,
        ".json": _encode_json,
        ".npy": _encode_npy,
        ".png": lambda patterns: encode_png(patterns),
        ".pbm": lambda patterns: encode_pbm(patterns),
        ".mat": _encode_mat,
    }
)
