"""Shared array utilities: conversion and validation, chunking, shapes and random streams."""

import math
import re
from collections.abc import Callable
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcli.core.errors import HopcliError
from hopcli.core.threads import map_in_threads

type Array = NDArray[Any]
type Shape = tuple[int, int]

CHUNK_VALUES = 2**19  # enough to amortize the cost of a call, and of a thread's wait for the GIL
FULL_SCALE = 32  # a state between −1 and 1 is an integer multiple of 1 / FULL_SCALE
MIN_CHUNK_ROWS = 256  # with fewer rows, a matrix product is memory-bound
MIN_SQUARE_SIDE = 4  # a smaller flat pattern is displayed as one row


class RandomStream(IntEnum):
    """Independent random streams that derive from one seed.

    If corruption and update order shared a stream, a pass would visit the corrupted pixels first.
    """

    CORRUPTION = 1
    ORDER = 2
    THERMAL = 3
    TRAINING = 4
    SAMPLES = 5
    PATTERNS = 6

    def create_rng(self, seed: int, *keys: int) -> np.random.Generator:
        """Return this stream's generator for `seed`. Different `keys` give independent ones."""
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(self.value, *keys)))


def split_rows(row_count: int, width: int) -> list[slice]:
    """Return slices that split `row_count` rows of `width` values into chunks of bounded size.

    There is one chunk, or an even number of equal ones, regardless of the number of threads.
    """
    max_rows = max(CHUNK_VALUES // max(width, 1), MIN_CHUNK_ROWS)
    chunk_count = 2 * -(-row_count // (2 * max_rows)) if row_count > max_rows else 1
    return [
        slice(row_count * index // chunk_count, row_count * (index + 1) // chunk_count)
        for index in range(chunk_count)
    ]


def map_chunks(function: Callable[..., Array], *arrays: Array, width: int = 0) -> Array:
    """Compute `function(*arrays)` in chunks of rows, which may run in any order on any thread.

    `width` is the number of values per row in the widest temporary array of `function`.
    """
    width = max(width, math.prod(arrays[0].shape[1:]))
    chunks = split_rows(len(arrays[0]), width)
    if len(chunks) == 1:
        return function(*arrays)

    def process_chunk(chunk: slice) -> Array:
        return function(*(array[chunk] for array in arrays))

    return np.concatenate(map_in_threads(process_chunk, chunks))


def to_bipolar(values: Array) -> Array:
    """Return an int8 array that is +1 where `values` is positive or true, and −1 elsewhere."""
    states = (values > 0).view(np.int8)
    states += states
    states -= 1
    return states


def has_any_in_row(flags: Array) -> Array:
    """Return `flags.any(axis=1)`, in less than half the time on short rows."""
    row_starts = np.arange(0, flags.size, flags.shape[1])
    return np.maximum.reduceat(flags.ravel().view(np.uint8), row_starts).view(bool)


def to_numeric_array(values: ArrayLike, description: str, allow_unknown: bool = False) -> Array:
    """Convert `values` to an array of finite numbers, or raise an error about `description`.

    With `allow_unknown`, NaN is accepted too, and None (JSON's null) is converted to NaN.
    """
    try:
        array = np.asarray(values)
    except ValueError:
        raise HopcliError(
            f"{description} have rows of different lengths; make them equal"
        ) from None
    may_contain_none = allow_unknown and array.ndim > 0 and array.dtype == object
    if may_contain_none and all(isinstance(value, Real | None) for value in array.flat):
        try:
            array = array.astype(float)
        except OverflowError:
            raise HopcliError(f"{description} contain a number too large for a float") from None
    if array.dtype.kind not in "biuf":
        raise HopcliError(f"{description} must be numbers only")
    if array.dtype.kind == "f" and array.size:
        # fmin and fmax ignore NaN, whereas minimum and maximum propagate it.
        reducers: list[np.ufunc] = [np.fmin, np.fmax] if allow_unknown else [np.minimum, np.maximum]
        extremes = np.array([reducer.reduce(array, axis=None) for reducer in reducers])
        if np.isinf(extremes).any() or (not allow_unknown and np.isnan(extremes).any()):
            invalid_values = "infinity" if allow_unknown else "NaN or infinity"
            raise HopcliError(f"{description} contain {invalid_values}; replace those values")
    return array


def to_states(values: Array, description: str) -> Array:
    """Return an int8 copy of the (B, N) `values`, or raise an error about `description`.

    The result is ±1, with 0 for an unknown pixel: NaN, or 0 if `values` also contain −1.
    """
    states = np.empty(values.shape, np.int8)
    hint = "convert with np.where(x > 0, 1, -1)"

    def convert_chunk(rows: slice) -> None:
        chunk = values[rows]
        converted = np.subtract(
            (chunk == 1).view(np.int8), (chunk == -1).view(np.int8), out=states[rows]
        )
        if not converted.all() and ((converted != chunk) & ~np.isnan(chunk)).any():
            raise HopcliError(
                f"{description} must contain only 1, -1 and 0 or NaN for unknown; {hint}"
            )

    map_in_threads(convert_chunk, split_rows(*values.shape))
    if states.min(initial=1) == 0 and states.any() and (values == 0).any():
        raise HopcliError(
            f"{description} contain only 0 and 1; {hint}, or use NaN for an unknown pixel"
        )
    return states


def to_int32(states: Array) -> Array:
    """Widen int8 `states` for callers, whose products of int8 arrays would silently overflow."""
    return states.astype(np.int32) if states.dtype == np.int8 else states


def make_read_only(array: Array) -> Array:
    """Return a read-only view of `array`."""
    view = array.view()
    view.flags.writeable = False
    return view


def flatten_bitmaps(bitmaps: Array) -> Array:
    """Reshape (B, ...) `bitmaps` to (B, N). Unlike `reshape(B, -1)`, this works if B is 0."""
    return bitmaps.reshape(len(bitmaps), math.prod(bitmaps.shape[1:]))


def get_border_pixels(images: Array) -> Array:
    """Return the (B, 2H + 2W) outermost pixels of the (B, H, W) `images`."""
    return np.hstack([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]])


def infer_shape(size: int) -> Shape:
    """Return the display shape of a flat pattern of `size` pixels: a square, or else one row."""
    side = math.isqrt(size)
    return (side, side) if side >= MIN_SQUARE_SIDE and side * side == size else (1, size)


def format_shape(shape: tuple[int, ...]) -> str:
    """Format `shape` as in "10x10"."""
    return "x".join(map(str, shape))


def parse_shape(text: str) -> Shape:
    """Parse `text` such as "10x10" or "10,10" as (rows, columns)."""
    match = re.fullmatch(r"\s*([1-9]\d{0,6})\s*[xX×,]\s*([1-9]\d{0,6})\s*", text)
    if not match:
        raise HopcliError(f"{text[:30]!r} is not a shape; write rows x columns, as in 10x10")
    return int(match[1]), int(match[2])
