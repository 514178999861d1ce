"""The fast path for a long table of plain numbers. Any other table is parsed cell by cell."""

import re
from collections.abc import Callable

import numpy as np

from hopcli.core.arrays import Array
from hopcli.formats.text.dialect import Dialect

MIN_LINE_COUNT = 500
MAX_MAGNITUDE = 1e30
# "/" is the byte before "0", and represents −1 while a text is parsed.
_BITS_TO_ZERO = bytes.maketrans(b"/1", b"00")


def build_plain_row_matcher(dialect: Dialect) -> Callable[[str], object]:
    """Return a fast predicate that is true only for lines that are pixel rows in `dialect`.

    It matches an optional label followed by eight numbers that are not column numbers.
    """
    if not _is_plain_dialect(dialect):
        return lambda _: False
    separator = re.escape(dialect.delimiter) + " ?" if dialect.delimiter else r"[ \t]++"
    label = rf'(?:(?:"\w*+"|[A-Za-z]\w*+){separator})?'
    column_numbers = rf"(?:\d++{separator}){{0,2}}1{separator}2{separator}3{separator}"
    number = rf"-?\d[\d.]{{0,20}}+(?:e[-+]\d\d)?{separator}"
    eight_bits = f"-?+[01]{separator}" * 8  # the common case, which matches faster
    pattern = rf"{label}(?:{eight_bits}|(?!{column_numbers})(?:{number}){{8}})"
    return re.compile(pattern, re.ASCII).match


def parse_plain_table(
    lines: list[str], dialect: Dialect, pixel_columns: slice, label_column: int | None
) -> tuple[Array, list[str]] | None:
    """Return the (lines, pixels) values in `pixel_columns`, and the cells of `label_column`.

    The result is None unless there are many `lines`, all of the same width and with valid cells.
    """
    if len(lines) < MIN_LINE_COUNT or not _is_plain_dialect(dialect):
        return None
    text = "".join(lines)
    unsupported_tokens = ("#", "%", "//", ' "' if dialect.delimiter else '"')
    # Searching for a single character is faster, so that comes first.
    if any(token[0] in text and token in text for token in unsupported_tokens):
        return None
    width = len(dialect.split_cells(lines[0]))
    start, stop, _ = pixel_columns.indices(width)
    if stop == width and (start, label_column) in ((0, None), (1, 0)):
        result = _parse_bit_table(lines, dialect, stop - start, has_labels=label_column is not None)
        if result is not None:
            return result
    is_integer = not text.encode(errors="replace").translate(None, b'0123456789-,;| \t"')
    pixel_field = ("pixels", np.int32 if is_integer else float, (stop - start,))
    row_dtype = np.dtype([("before", object, start), pixel_field, ("after", object, width - stop)])
    try:
        table = np.loadtxt(
            lines, row_dtype, comments=None, delimiter=dialect.delimiter, quotechar='"'
        )
    except ValueError:
        return None
    pixels = table["pixels"]
    if len(table) != len(lines) or not (is_integer or (np.abs(pixels) < MAX_MAGNITUDE).all()):
        return None
    if label_column is None:
        return pixels, []
    field, offset = ("before", 0) if label_column < start else ("after", stop)
    return pixels, table[field][:, label_column - offset].tolist()


def _parse_bit_table(
    lines: list[str], dialect: Dialect, pixel_count: int, has_labels: bool
) -> tuple[Array, list[str]] | None:
    """Parse `lines` of `pixel_count` values −1, 0 or 1, each after a label if `has_labels`."""
    separator = dialect.delimiter or " "
    prefixes: list[str] = []  # each line's label, with the separator after it
    rows = lines
    if has_labels:
        prefixes = [line[: line.find(separator) + 1] for line in lines]
        rows = [line[len(prefix) :] for line, prefix in zip(lines, prefixes, strict=True)]
    data = "\n".join(rows).encode(errors="replace")
    codes = np.frombuffer(data, np.uint8).copy()
    is_minus_one = (codes[:-1] == ord("-")) & (codes[1:] == ord("1"))
    if np.count_nonzero(is_minus_one) != data.count(b"-") or b"/" in data:
        return None
    codes[1:] -= is_minus_one.view(np.uint8) + is_minus_one  # the "1" of "-1" becomes "/"
    encoded = codes.tobytes().translate(None, b"-")
    row_template = separator.encode().join([b"0"] * pixel_count)
    if encoded.translate(_BITS_TO_ZERO) != b"\n".join([row_template] * len(lines)):
        return None
    values = np.frombuffer(encoded, np.int8)[::2] - np.int8(ord("0"))
    distinct_prefixes = set(prefixes)
    if any(not prefix[:-1].strip() or prefix.count('"') % 2 for prefix in distinct_prefixes):
        return None  # a label is empty, or has the separator inside its quotes
    label_by_prefix = {prefix: dialect.split_cells(prefix)[0] for prefix in distinct_prefixes}
    return values.reshape(len(lines), -1), list(map(label_by_prefix.__getitem__, prefixes))


def _is_plain_dialect(dialect: Dialect) -> bool:
    """Return whether `dialect` writes every pixel as a separate number."""
    is_ascii_art = dialect.foreground or dialect.background or dialect.delimiter == ""
    return not (is_ascii_art or dialect.is_sparse)
