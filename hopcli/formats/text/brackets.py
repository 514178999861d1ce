"""Convert array literals in source code (Python, NumPy, MATLAB, C) to plain lines of values."""

import re
from collections.abc import Iterator

from hopcli.core import limits
from hopcli.core.errors import HopcliError
from hopcli.formats.text.dialect import BACKGROUND_SYMBOLS, FOREGROUND_SYMBOLS

_SAMPLE_CHARACTERS = 10_000  # the prefix in which a literal must start
_MIN_WRAPPED_LINE_LENGTH = 66  # a printed array is not wrapped at a shorter line

_NUMERIC_LITERAL_START = re.compile(
    r"^(?:[^#%\n\"]|\"[^\"\n]*\")*?"  # outside comments and strings,
    r"[\[{](?:\s|\.\.\.)*"  # an opening bracket,
    r"(?:[-+]?\d[\d.e+-]*+|True|False|[nN]a[nN]|\?)[\s,;]++"  # a value,
    r"(?:[-+\d?]|True|False|[nN]a[nN])",  # and the start of another
    re.M,
)
_STRING_LITERAL_START = re.compile(r"""^(?:[^"\n]|"[^"\n]*")*?[=\[]\s*[\[({]?\s*["']""", re.M)
_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?:#(?!\s*label\s*:)|%|//).*")
_INNERMOST_LIST = re.compile(r"\[([^\[\]]*+)\]")
# A label tag, a dictionary key or a variable name.
_NAME = re.compile(
    r"""#\s*label\s*:(.*)|["']([^"'\n]{1,256})["']\s*:|\b(?!dtype)(\w++)\s*+[=:](?!\s*\d)"""
)
# The dimensions in a declaration: [10][10], [ROWS * COLS] or int[][].
_DECLARED_SIZE = re.compile(r"(?:\[(?:\w*|\w+ ?[*,] ?\w+|,)\]){1,8}(?= *[=A-Za-z_{])")
# A string that is one row of ASCII art, such as "#..#".
_ASCII_ART_ROW = re.compile(
    rf"""(["'])([{re.escape(FOREGROUND_SYMBOLS + BACKGROUND_SYMBOLS)} ?]{{3,}})\1"""
    r"(?=\s*[,\]})\n])"
)
_PIXELS = frozendict(dict.fromkeys(FOREGROUND_SYMBOLS, 1) | {"?": 0})  # by symbol; otherwise −1
_TUPLE_ROW = re.compile(r"\(\s*(?:-?[01]\s*,\s*){2}")
_VALUE_START = re.compile(r"(?<![\w.])(?:\d|True|False|[nN]a[nN])")
_PARENTHESES_TO_BRACKETS = str.maketrans("()", "[]")
_BRACES_TO_BRACKETS = str.maketrans("{}", "[]")


def normalize_literals(text: str) -> str | None:
    """Return `text` without comments or declared sizes, and with its arrays in square brackets.

    Line breaks are preserved. The result is None if `text` is not source code with array literals.
    """
    sample = text[:_SAMPLE_CHARACTERS]
    if _STRING_LITERAL_START.search(sample) and _ASCII_ART_ROW.search(sample):
        text = _ASCII_ART_ROW.sub(lambda row: str([_PIXELS.get(char, -1) for char in row[2]]), text)
    elif not (("[" in sample or "{" in sample) and _NUMERIC_LITERAL_START.search(sample)):
        if not (_TUPLE_ROW.search(sample) or ("/*" in sample and "{" in sample)):
            return None
        text = text.translate(_PARENTHESES_TO_BRACKETS)
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    text = _DECLARED_SIZE.sub("", text)
    if "[" not in text or re.search(r"\{\s*\[", text):
        return text.translate(_BRACES_TO_BRACKETS)
    if re.search(r"=\s*\(\s*\[", text):  # a tuple of lists
        return text.translate(_PARENTHESES_TO_BRACKETS)
    return text


def iter_literal_lines(code: str) -> Iterator[tuple[int, str]]:
    """Yield the rows, blank lines and `# name:` tags for `code`, from `normalize_literals`.

    Each is preceded by its line number in `code`.
    """
    depth = 0  # of the brackets around the current innermost list
    line_number = 1
    end = 0
    for match in _INNERMOST_LIST.finditer(code):
        body = match[1]
        gap = code[end : match.start()]  # the text since the previous innermost list
        end = match.end()
        names = ["".join(groups).strip() for groups in _NAME.findall(gap)]
        if depth and not names and ("..." in gap or _VALUE_START.search(gap)):
            raise HopcliError(
                f"line {line_number}: unexpected {gap.strip()[:20]!r} between rows; "
                "write every row in full"
            )
        starts_literal = not depth and ("[" in gap or re.search(r"\n\s*\n", gap))
        if names or "]" in gap or starts_literal:
            yield line_number, ""
        depth += gap.count("[") - gap.count("]")
        line_number += gap.count("\n")
        limits.check_limit(
            depth + 1, limits.MAX_NESTING_DEPTH, "levels of brackets", "give a list of bitmaps"
        )
        if depth or _VALUE_START.search(body):
            if names:
                yield line_number, f"# name: {names[-1]}"
            if depth:
                rows = [(line_number, _normalize_row(body))]
            else:
                rows = _split_matrix_rows(body, line_number)
            if len(rows) > 1 and code.startswith("'", end):
                raise HopcliError(
                    f"line {line_number}: this matrix is transposed with '; write it row by row"
                )
            yield from rows
        line_number += body.count("\n")
    if depth + code.count("[", end) - code.count("]", end):
        line_number += code.count("\n", end)
        raise HopcliError(f"line {line_number}: unbalanced brackets; is the file truncated?")


def _split_matrix_rows(body: str, first_line_number: int) -> list[tuple[int, str]]:
    """Return the (line number, row) pairs in the `body` of a single pair of brackets.

    As in MATLAB, a semicolon or a line break ends a row, and "..." continues it on the next line.
    """
    lines = body.split("\n")
    rows: list[tuple[int, str]] = []
    is_continuation = False
    for line_number, line in enumerate(lines, first_line_number):
        segments = line.rstrip().removesuffix("...").split(";")
        if is_continuation:
            start_number, prefix = rows.pop()
            row_number = start_number if prefix.strip() else line_number
            rows.append((row_number, f"{prefix} {segments.pop(0)}"))
        rows += [(line_number, segment) for segment in segments]
        is_continuation = line.rstrip().endswith("...")
    rows = [(line_number, _normalize_row(row)) for line_number, row in rows if row.strip()]
    is_ragged = len({row.count(" ") for _, row in rows}) > 1
    if ";" not in body and is_ragged and len(lines[0]) >= _MIN_WRAPPED_LINE_LENGTH:
        # This is one long list that was wrapped when it was printed.
        return [(first_line_number, " ".join(row for _, row in rows))]
    return rows


def _normalize_row(row: str) -> str:
    """Return the values of `row` with single spaces, and no `np.` prefix or C float suffix."""
    return " ".join(re.sub(r"np\.(?=nan)|(?<=[\d.])f\b|,", " ", row).split())
