"""Format text for display, and escape user text for terminals, spreadsheets and file names."""

import re
from collections.abc import Sequence

_FORMULA_PREFIX = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-][.,]?[0-9][0-9.,]*([eE][+-]?[0-9]+)?")
_RESERVED_STEM = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|readme.*|licen[sc]e.*)", re.I)
_MAX_STEM_LENGTH = 50


def escape_control_characters(text: str) -> str:
    """Replace each unprintable character of `text`, including ESC, with its backslash escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    text = escape_control_characters(text)
    is_formula = _FORMULA_PREFIX.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def restore_formula(text: str) -> str:
    """Remove the apostrophe that escapes a formula or a signed number in `text`, if any."""
    return text[1:] if text.startswith("'") and _FORMULA_PREFIX.match(text) else text


def sanitize_file_stem(text: str) -> str:
    """Convert `text` to a portable file stem that is not hidden and stays in its directory."""
    stem = re.sub(r"[^\w-]", "_", text)[:_MAX_STEM_LENGTH].lstrip("-") or "_"
    return f"_{stem}" if _RESERVED_STEM.fullmatch(stem) else stem


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or the plural of `noun`, as in "1,000 patterns"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def summarize_names(names: Sequence[str]) -> str:
    """Return the first of `names`, followed by the number of others if there are any."""
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]


def format_confidence(confidence: float | None) -> str:
    """Format `confidence` as a percentage, rounded down and at most 99%. None gives ""."""
    return "" if confidence is None else f"{min(int(100 * confidence + 1e-9), 99)}%"
