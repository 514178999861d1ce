"""Validate the arguments of public functions.

A validator takes a parameter's `name` and `value`. It returns the converted value, or raises a
HopcliError that refers to `name`.
"""

import math
import os
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, signature
from numbers import Integral, Real
from types import FunctionType
from typing import Any

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Shape, parse_shape
from hopcli.core.errors import HopcliError, check_choice

type Validator = Callable[[str, Any], Any]  # (parameter name, value) to the converted value

INK_CHOICES = ("dark", "light")


def validate_arguments[**Parameters, Result](
    **validators: Validator,
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Return a decorator that passes each named argument of a function through its validator.

    None stands for the default of any optional parameter. Decorating raises TypeError if
    `validators` names a parameter that the function lacks, so a rename cannot drop a check.
    """

    def decorate_function(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        # Evaluating the annotations would load every module that they import lazily.
        unannotated = FunctionType(
            function.__code__,
            function.__globals__,
            argdefs=function.__defaults__,
            closure=function.__closure__,
            kwdefaults=function.__kwdefaults__,
        )
        function_signature = signature(unannotated)
        parameters = function_signature.parameters
        if unknown_names := validators.keys() - parameters.keys():
            raise TypeError(f"{function.__name__} has no parameter {min(unknown_names)!r}")

        @wraps(function)
        def call_validated(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            try:
                bound = function_signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise HopcliError(
                    f"{error}; see the function's help() for its parameters"
                ) from None
            for name, value in bound.arguments.items():
                if value is None and parameters[name].default is not Parameter.empty:
                    bound.arguments[name] = parameters[name].default
                elif name in validators:
                    bound.arguments[name] = validators[name](name, value)
            return function(*bound.args, **bound.kwargs)

        return call_validated

    return decorate_function


def to_unique_list(value: Any, allow_empty: bool = False) -> list[Any]:
    """Return a scalar `value` as a list of one, or an iterable as a list without duplicates.

    An empty iterable is an error unless `allow_empty` is true.
    """
    if isinstance(value, str) or not np.iterable(value):
        return [value]
    items = list(value)
    if not items and not allow_empty:
        raise HopcliError("a list is empty; provide at least one value")
    return list({repr(item): item for item in items}.values())


def validate_integer(name: str, value: Any, minimum: int = 0, maximum: float = math.inf) -> int:
    """Return `value` as an int. It must be an integer from `minimum` to `maximum`."""
    is_integer = isinstance(value, Integral) or (isinstance(value, Real) and value % 1 == 0)
    if not (is_integer and minimum <= value <= maximum):
        bounds = (
            f"of {minimum} or more" if maximum == math.inf else f"from {minimum} to {maximum:,}"
        )
        raise _build_error(name, value, f"an integer {bounds}")
    return int(value)


def validate_nonnegative(name: str, value: Any) -> float:
    """Return `value` as a float. It must be finite and at least 0."""
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise _build_error(name, value, "a number of 0 or more")
    return float(value)


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a float. It must be from 1e-9 to 1e9."""
    if not (isinstance(value, Real) and 1e-9 <= float(value) <= 1e9):
        raise _build_error(name, value, "a number from 1e-9 to 1e9")
    return float(value)


def validate_fraction(name: str, value: Any) -> float:
    """Return `value` as a float. It must be from 0 to 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise _build_error(name, value, "0 to 1, as in 0.2 for 20%")
    return float(value)


def validate_path(name: str, value: Any) -> str:
    """Return `value` as a string. It must be a nonempty string or path without a NUL."""
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise _build_error(name, value, "a name or a path")
    if not os.fspath(value):
        raise HopcliError("a name is empty; if it comes from a variable, check that it is set")
    return os.fspath(value)


def validate_shape(name: str, value: Any) -> Shape:
    """Return `value` as (rows, columns). It must be two positive integers, or as in "10x10"."""
    if isinstance(value, str):
        return parse_shape(value)
    if not (isinstance(value, list | tuple | np.ndarray) and len(value) == 2):
        raise _build_error(name, value, "(rows, columns)")
    return validate_integer(name, value[0], 1), validate_integer(name, value[1], 1)


def validate_grid(name: str, value: Any) -> Shape:
    """Return `value` as the (rows, columns) of a grid with at most MAX_GRID_SIDE cells per side."""
    shape = validate_shape(name, value)
    limits.check_limit(max(shape), limits.MAX_GRID_SIDE, "cells per side", "read the grid in parts")
    return shape


def validate_box(name: str, value: Any) -> tuple[int, ...]:
    """Return `value` as the integers (left, top, right, bottom) of a nonempty box."""
    edges = [
        validate_integer(name, edge)
        for edge in validate_list(name, value)
        if not isinstance(edge, str)
    ]
    if len(edges) != 4 or edges[0] >= edges[2] or edges[1] >= edges[3]:
        raise _build_error(name, value, "left, top, right, bottom, as in 120,40,480,150")
    return tuple(edges)


def validate_list(name: str, value: Any) -> list[Any]:
    """Return `value` as a list. It must be iterable."""
    if not isinstance(value, Iterable):
        raise _build_error(name, value, "a list")
    return list(value)


def validate_indices(name: str, value: Any) -> list[int]:
    """Return `value` as a list of nonnegative ints. Plain ints take a fast path."""
    return [
        index if type(index) is int and index >= 0 else validate_integer(name, index)
        for index in validate_list(name, value)
    ]


def validate_ink(name: str, value: Any) -> str:
    """Return `value`, which must be "dark" or "light"."""
    check_choice(name, value, INK_CHOICES)
    return str(value)


def validate_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool. It must be a boolean, 0 or 1."""
    if not (isinstance(value, Integral | np.bool_) and value in (0, 1)):
        raise _build_error(name, value, "True or False")
    return bool(value)


def validate_callable(name: str, value: Any) -> Any:
    """Return `value`, which must be callable."""
    if not callable(value):
        raise _build_error(name, value, "a function")
    return value


def validate_count(name: str, value: Any) -> int:
    """Return `value` as a number of patterns or samples, from 1 to MAX_PATTERNS."""
    return validate_integer(name, value, 1, limits.MAX_PATTERNS)


def validate_digit_count(name: str, value: Any) -> int:
    """Return `value` as a number of digits, from 1 to MAX_DIGITS."""
    return validate_integer(name, value, 1, limits.MAX_DIGITS)


def validate_job_count(name: str, value: Any) -> int:
    """Return `value` as a number of threads or processes, which is at least 1."""
    return validate_integer(name, value, 1)


def validate_step_count(name: str, value: Any) -> int:
    """Return `value` as a number of steps, from 0 to MAX_STEPS."""
    return validate_integer(name, value, 0, limits.MAX_STEPS)


def validate_trial_count(name: str, value: Any) -> int:
    """Return `value` as a number of trials, from 1 to MAX_TRIALS."""
    return validate_integer(name, value, 1, limits.MAX_TRIALS)


def _build_error(name: str, value: object, expected: str) -> HopcliError:
    """Return the error for a parameter `name` whose `value` is not the `expected` kind."""
    formatted_value = f"{value:.12g}" if isinstance(value, float) else repr(value)[:40]
    return HopcliError(f"`{name}` is {formatted_value}; expected {expected}")


# The options that select and interpret inputs.
INPUT_VALIDATORS = frozendict[str, Validator](
    shape=validate_shape, ink=validate_ink, select=validate_indices
)
# The dynamics options, which every function that runs a network accepts.
DYNAMICS_VALIDATORS = frozendict[str, Validator](
    order=validate_indices,
    max_steps=validate_step_count,
    anneal=validate_flag,
    gain=validate_nonnegative,
    raw=validate_flag,
    clamp=validate_flag,
)
