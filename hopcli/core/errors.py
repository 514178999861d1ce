"""The exception that hopcli raises for invalid usage or input, and its warning category.

A message refers to a parameter as `name` or `name=value`. The CLI converts those to flags.
"""

import contextlib
import functools
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
lazy from pathlib import Path


class HopcliError(ValueError):
    """An error that the caller can correct. The message states the cause and how to fix it."""


class HopcliWarning(UserWarning):
    """A report of a decision that hopcli made automatically, which the caller may override."""


def emit_warning(message: str) -> None:
    """Emit `message` as a HopcliWarning that is attributed to the first caller outside hopcli."""
    package_prefix = f"{Path(__file__).parent.parent}{os.sep}"
    # Context managers and cached properties put frames of these modules between hopcli's own.
    wrapper_prefixes = contextlib.__file__, functools.__file__
    warnings.warn(message, HopcliWarning, skip_file_prefixes=(package_prefix, *wrapper_prefixes))


def check_choice(description: str, value: object, choices: Collection[str]) -> None:
    """Raise an error about an unknown `description` unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise HopcliError(f"unknown {description} {value!r}; choose from {', '.join(choices)}")


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefix the errors of the block with `source`, and convert an OSError to a HopcliError."""
    try:
        yield
    except HopcliError as error:
        raise type(error)(f"{source}: {error}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise HopcliError(
            f"{source}: {reason}; check the path, its permissions and the disk"
        ) from None


@contextmanager
def report_decode_errors(format_name: str) -> Iterator[None]:
    """Convert any exception in the block to a HopcliError about an unreadable `format_name`.

    No decoding library documents all the exceptions that it raises on corrupt data.
    """
    try:
        yield
    except HopcliError:
        raise
    except Exception as error:
        raise HopcliError(
            f"not a readable {format_name} ({error}); save or copy it again"
        ) from None


def import_extra(module_name: str, extra: str) -> ModuleType:
    """Import `module_name`, or raise an error that explains how to install the `extra`."""
    try:
        return import_module(module_name)
    except ImportError:
        raise HopcliError(
            f"this needs the '{extra}' extra; in hopcli's directory run: pip install \".[{extra}]\""
        ) from None
