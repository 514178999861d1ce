"""Parse option values: numbers, lists, ranges, selections and paths."""

import math
import os
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

import click
lazy from click.shell_completion import CompletionItem

from hopcli.core import limits
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.validation import validate_path
from hopcli.engine.rules.registry import CUSTOM_RULE_PLACEHOLDER

# One item of a selection: a 1-based position, or an inclusive range such as 1-3.
_SELECTION_ITEM_PATTERN = r"\s*([1-9]\d*)(?:-([1-9]\d*))?\s*"


class ParsedType(click.ParamType):  # type: ignore[type-arg]
    """An option type defined by `parse`, a function that raises ValueError on invalid text.

    `metavar` stands for the value in `--help`, and shell completion offers `choices`.
    """

    def __init__(
        self, metavar: str, parse: Callable[[str], Any], choices: Collection[str] = ()
    ) -> None:
        self.name = metavar
        self._parse = parse
        self._choices = choices

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        """Complete the last item of the comma-separated list `incomplete`."""
        previous_items, comma, prefix = incomplete.rpartition(",")
        return [
            CompletionItem(previous_items + comma + choice)
            for choice in self._choices
            if choice.startswith(prefix)
        ]


class PathType(click.Path):
    """A path that is neither empty nor an option name.

    An empty path, as from an unset shell variable, would mean the current directory. With a
    `path_type` the value names a file, so it must not end in a separator, which Path would drop.
    """

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(param, click.Option) and str(value).startswith("--"):
            hint = f"for a file of that name, write ./{value}"
            self.fail(f"the path is missing before {value}; {hint}", param, ctx)
        if self.type is not None and str(value).endswith(("/", os.sep)):
            self.fail(f"{value} names a directory; add a file name", param, ctx)
        nonempty_value = ParsedType("", parse_nonempty_text).convert(value, param, ctx)
        return super().convert(nonempty_value, param, ctx)


def make_choice_list_type(noun: str, choices: Collection[str]) -> ParsedType:
    """Return the type of a comma-separated list of `choices`. Errors call an item a `noun`."""

    def parse_choices(text: str) -> list[str]:
        unique_names = list(dict.fromkeys(name.strip() for name in text.split(",")))
        for name in unique_names:
            check_choice(noun, name, choices)
        return unique_names

    return ParsedType("A,B", parse_choices, choices)


def make_rule_type(choices: Collection[str]) -> ParsedType:
    """Return the type of one storage rule: a built-in one from `choices`, or a custom one."""
    return ParsedType("NAME", lambda text: _validate_rule_name(text, choices), choices)


def make_rule_list_type(choices: Collection[str]) -> ParsedType:
    """Return the type of a comma-separated list of storage rules, from `choices` or custom."""

    def parse_rules(text: str) -> list[str]:
        return [_validate_rule_name(name.strip(), choices) for name in text.split(",")]

    return ParsedType("A,B", parse_rules, choices)


def parse_nonempty_text(text: str) -> str:
    """Return `text`, or raise HopcliError if it is empty."""
    return validate_path("", text)


def parse_number(text: str) -> float:
    """Parse `text` as a finite number or a percentage; 20% is 0.2."""
    divisor = 100 if text.endswith("%") else 1
    try:
        value = float(text.removesuffix("%")) / divisor
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise HopcliError(f"{text!r} is not a number; write it as in 0.2")
    return value


def parse_fraction(text: str) -> float:
    """Parse `text` as a number from 0 to 1."""
    value = parse_number(text)
    if not 0 <= value <= 1:
        raise HopcliError(f"{text} is not between 0 and 1; write 0.95 for 95%")
    return value


def parse_levels(text: str) -> list[float]:
    """Parse comma-separated numbers and start:stop:step ranges, and drop duplicates."""
    return list(dict.fromkeys(level for item in text.split(",") for level in _parse_range(item)))


def parse_selection(text: str) -> list[int]:
    """Parse 1-based positions and ranges, such as `1-3,10`, into 0-based indices."""
    matches = [re.fullmatch(_SELECTION_ITEM_PATTERN, item) for item in text.split(",")]
    ranges = [range(int(match[1]) - 1, int(match[2] or match[1])) for match in matches if match]
    if not all(matches) or not all(ranges):  # A descending range is empty.
        raise HopcliError(f"{text!r} is not a list of positions; count from 1, as in 1-3,10")
    # len() overflows on a very long range.
    index_count = sum(indices.stop - indices.start for indices in ranges)
    limits.check_limit(index_count, limits.MAX_PATTERNS, "positions", "select fewer")
    return [index for indices in ranges for index in indices]


def parse_box(text: str) -> list[int]:
    """Parse the left, top, right and bottom pixel coordinates, separated by commas or spaces."""
    coordinates = re.split(r"\s*,\s*|\s+", text.strip())
    if len(coordinates) != 4 or not all(coordinate.isdecimal() for coordinate in coordinates):
        raise HopcliError(
            f"{text!r} is not a box; give left,top,right,bottom, as in 120,40,480,150"
        )
    return [int(coordinate) for coordinate in coordinates]


def _validate_rule_name(name: str, choices: Collection[str]) -> str:
    """Return `name` if it is in `choices` or custom. The library checks a custom rule on load."""
    is_custom = ":" in name
    if not is_custom:
        check_choice("rule", name, (*choices, CUSTOM_RULE_PLACEHOLDER))
    return name


def _parse_range(text: str) -> list[float]:
    """Parse `text` as one number, or as start:stop:step with the stop included."""
    fields = text.split(":")
    # Decimal arithmetic makes 3 × 0.1 exactly 0.3.
    numbers = [Decimal(repr(parse_number(field))) for field in fields]
    if len(numbers) == 1:
        return [float(numbers[0])]
    if len(numbers) != 3 or numbers[2] <= 0 or numbers[1] < numbers[0]:
        raise HopcliError(
            f"{text!r} is not an ascending range; write start:stop:step, as in 0:0.5:0.05"
        )
    start, stop, step = numbers
    value_count = int((stop - start) / step) + 1
    if value_count == 1 and start + stop <= step:
        reordered = f"{fields[0]}:{fields[2]}:{fields[1]}"
        raise HopcliError(
            f"{text!r} is in MATLAB's order; write start:stop:step, as in {reordered}"
        )
    limits.check_limit(
        value_count, limits.MAX_RANGE_VALUES, "values in a range", "use a larger step"
    )
    return [float(start + index * step) for index in range(value_count)]
