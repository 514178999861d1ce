"""Print output that needs no layout. Only a progress bar imports rich."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

lazy from rich.progress import Progress as ProgressDisplay

from hopcli.cli.streams import discard_stream
from hopcli.core.records import ProgressCallback
from hopcli.core.text import escape_control_characters
lazy from hopcli.api.model import Model
lazy from hopcli.cli.render.terminal import get_console

# `name` or `name=value`, at the start of a message or after whitespace or a parenthesis.
_PARAMETER_PATTERN = re.compile(r"(?<![^\s(])`(?P<name>[a-z_]+)(?:=(?P<value>[^`\s]+))?`")


def replace_parameters_with_flags(message: object) -> str:
    """Return a library `message` with each parameter that it names spelled as a flag."""

    def format_flag(match: re.Match[str]) -> str:
        flag = "--" + match["name"].replace("_", "-")
        return f"{flag} {match['value']}" if match["value"] else flag

    return _PARAMETER_PATTERN.sub(format_flag, str(message))


def print_to_stderr(text: str) -> None:
    """Print `text`, a warning or a status message, to stderr with control characters escaped."""
    try:
        print(escape_control_characters(text), file=sys.stderr, flush=True)
    except OSError:  # There is nowhere to report this, and the results may still be written.
        discard_stream(sys.stderr)


def report_error(error: object) -> None:
    """Print `error`, an exception or a message, to stderr."""
    print_to_stderr(f"Error: {replace_parameters_with_flags(error)}")


def warn_if_asymmetric(*models: Model) -> None:
    """Print a warning if any of `models` has asymmetric weights."""
    if any(model.network.weights and not model.network.weights.symmetric for model in models):
        print_to_stderr(
            "The weights are not symmetric, so the energy may increase and a run may cycle."
        )


def print_json(document: Mapping[str, Any], **streamed: Iterator[object]) -> None:
    """Print `document` as one line of JSON.

    `streamed` is at most one more key, whose value is a list. Its items are encoded one at a time,
    so they are never in memory together.
    """
    if not streamed:
        print(json.dumps(dict(document)))
        return
    [(key, items)] = streamed.items()
    closing_brackets = "]}"
    sys.stdout.write(json.dumps({**document, key: []}).removesuffix(closing_brackets))
    sys.stdout.writelines(
        (", " if index else "") + json.dumps(item) for index, item in enumerate(items)
    )
    print(closing_brackets)


@contextmanager
def show_progress(description: str, enabled: bool = True) -> Iterator[ProgressCallback | None]:
    """Show a progress bar labeled `description` on stderr, and yield the callback that updates it.

    If `enabled` is false or stderr is not a terminal, show nothing and yield None.
    """
    if not (enabled and sys.stderr.isatty()):
        yield None
        return
    console = get_console(stderr=True)
    with ProgressDisplay(console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(description, total=None)
        yield lambda completed, total: display.update(task, completed=completed, total=total)
