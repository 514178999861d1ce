"""Read and write weights files, which define a network in TOML or JSON."""

import json
from collections.abc import Mapping
from typing import Any
lazy import tomllib

from hopcli.core.errors import HopcliError
from hopcli.formats.sources import read_normalized_text
lazy from hopcli.formats.json_reader import parse_json

SUFFIXES = (".toml", ".json")
_MATRIX_ROW_INDENT = " " * len("weights = [")


def read_weights_table(name: str) -> dict[str, Any]:
    """Return the keys and values in the weights file `name`, whose content decides its format."""
    text = read_normalized_text(name)
    return parse_json(text) if text.lstrip().startswith("{") else _parse_toml(text)


def format_weights_table(table: Mapping[str, Any], suffix: str) -> str:
    """Return `table` as the text of a weights file: JSON if `suffix` is ".json", else TOML."""
    if suffix == ".json":
        return json.dumps(table) + "\n"
    top_level = {key: value for key, value in table.items() if key != "patterns"}
    patterns = {
        json.dumps(label, ensure_ascii=False): state for label, state in table["patterns"].items()
    }
    return f"{_format_toml_pairs(top_level)}\n[patterns]\n{_format_toml_pairs(patterns)}"


def _format_toml_pairs(table: Mapping[str, Any]) -> str:
    """Return the items of `table` as TOML, in which JSON numbers, strings and lists are valid."""
    lines = []
    for key, value in table.items():
        value_text = json.dumps(value).replace("], [", f"],\n{_MATRIX_ROW_INDENT}[")
        lines.append(f"{key} = {value_text}\n")
    return "".join(lines)


def _parse_toml(text: str) -> dict[str, Any]:
    """Parse `text` as TOML, and report a syntax error as a `HopcliError`."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise HopcliError(
            f"not valid TOML or JSON: {error}; write it as in weights = [[0, 1], [1, 0]]"
        ) from None
