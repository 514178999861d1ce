"""Parse JSON leniently, and decide whether a text file is JSON or a text table."""

import json
import re
from contextlib import suppress
from typing import Any

from hopcli.core import limits
from hopcli.core.errors import HopcliError
from hopcli.formats.raw import RawPatterns, ReadHints
from hopcli.formats.text.reader import read_text
lazy from hopcli.formats.nested import make_nesting_error, read_nested

# The text before an object: a comment, a Markdown fence or `const d =`.
_PREAMBLE = re.compile(r"""[^\[{]*?(?=(?:\[\s*)?\{\s*")""")
_MAX_PREAMBLE_LENGTH = 2_000
_DETECTION_LENGTH = 1_000
_STRING_OR_TRAILING_COMMA = re.compile(r"""("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[\]}])""")


def parse_json(text: str) -> Any:
    """Parse the JSON document `text`, accepting trailing commas and rejecting duplicate keys."""
    try:
        with suppress(json.JSONDecodeError):
            return json.loads(text, object_pairs_hook=_build_object)
        text = _STRING_OR_TRAILING_COMMA.sub(r"\1", text)
        return json.loads(text, object_pairs_hook=_build_object)
    except json.JSONDecodeError as error:
        raise HopcliError(
            f"line {error.lineno}: not valid JSON ({error.msg}); correct it"
        ) from None
    except RecursionError:
        raise make_nesting_error() from None
    except ValueError as error:
        raise HopcliError(str(error)) from None


def read_json_or_text(text: str, hints: ReadHints) -> RawPatterns:
    """Read the patterns in `text`, as JSON if possible.

    Lists that are not valid JSON, such as NumPy's and MATLAB's, go to the text reader.
    """
    text = _strip_wrapper(text)
    start = "".join(text[:_DETECTION_LENGTH].split())
    if not start.startswith(("[", '{"', "{}")):
        return read_text(text, hints)
    list_count = text.count("[")
    limits.check_limit(list_count, limits.MAX_LINES, "lists", "split the file")
    if list_count > limits.MAX_PATTERNS:
        limits.check_limit(text.count("]]"), limits.MAX_PATTERNS, "patterns", "split the file")
    try:
        document = parse_json(text)
    except HopcliError:
        has_json_syntax = start.lstrip("[").startswith(("{", '"'))
        if has_json_syntax or start.startswith("[" * limits.MAX_NESTING_DEPTH):
            raise
    else:
        return read_nested(document, hints)
    return read_text(text, hints)


def _strip_wrapper(text: str) -> str:
    """Return the valid JSON document that `text` embeds after a preamble, or else `text`."""
    preamble = _PREAMBLE.match(text[:_MAX_PREAMBLE_LENGTH])
    if preamble and preamble[0].strip():
        end = max(text.rfind("}"), text.rfind("]")) + 1
        embedded_text = text[preamble.end() : end]
        with suppress(HopcliError):
            parse_json(embedded_text)
            return embedded_text
    return text


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the key-value `pairs` of a JSON object as a dict, unless a key is duplicated."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key appears twice in one object; give each its own name")
    return mapping
