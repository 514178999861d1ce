"""Define `RawPatterns`, which every reader returns, and convert plain numbers to pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hopcli.core.arrays import Array, Shape, format_shape, map_chunks, to_bipolar
from hopcli.core.errors import HopcliError

MIN_GRAY_LEVELS = 5  # with fewer distinct values, an unexpected one is a typo and not a gray level
# The values of each binary encoding: background first, foreground last, and unknown in between.
ENCODINGS: tuple[tuple[int, ...], ...] = ((0, 1), (-1, 0, 1), (0, 255))
_ZERO_ONE_ENCODING = ENCODINGS[0]
_MAX_SIGNED_GRAY = 1.001  # gray levels from -1 to 1, with a tolerance for rounding
_GRAY_SAMPLE_SIZE = 100_000


@dataclass(frozen=True, kw_only=True)
class ReadHints:
    """What the caller knows about the patterns before they are read."""

    shape: Shape | None = None  # the expected shape of a pattern
    alternate_shape: Shape | None = None  # also accepted, since a bidirectional memory has two
    allow_dataset_shape: bool = False  # whether a data set's own shape may override `shape`
    ink: str | None = None  # the `ink` option: "dark" or "light"
    seed: int = 0  # for random:P
    keep_real_values: Literal["never", "fractions", "always"] = "never"  # and not convert them


@dataclass(frozen=True, eq=False)
class RawPatterns:
    """The K patterns of one file, before they are converted for a model.

    kind      values
    bitmap    int8: ±1, and 0 for unknown
    fitted    the same, but already deskewed, centered and scaled
    grayscale uint8, where 255 is full foreground, as in MNIST
    image     uint8 brightness of an image whose grid and polarity are not yet known
    real      float, for graded neurons
    """

    kind: Literal["bitmap", "fitted", "grayscale", "image", "real"]
    values: Array  # (K, rows, columns)
    labels: Sequence[str | None]  # None where the file has no label
    source: str = ""  # the name of the input
    sources: Sequence[str] = ()  # `source` for each pattern, numbered if there are several
    is_intensity: bool = False  # whether the file held intensities, where high values are light

    def __post_init__(self) -> None:
        if len(self.labels) != len(self):
            raise HopcliError(
                f"{len(self):,} patterns have {len(self.labels):,} labels; give one label for each"
            )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> Shape:
        """The (rows, columns) of each pattern."""
        return self.values.shape[1], self.values.shape[2]

    def apply_polarity(self, ink: str | None) -> RawPatterns:
        """Return these patterns, inverted if the `ink` option is the opposite of their default.

        Marks such as 1 and # count as dark, and high intensities as light; both are foreground
        by default. An image is returned unchanged, because its polarity is decided later.
        """
        inverting_option = "dark" if self.is_intensity else "light"
        if self.kind == "image" or ink != inverting_option:
            return self
        return replace(self, values=255 - self.values if self.kind == "grayscale" else -self.values)

    def select_patterns(self, indices: list[int]) -> RawPatterns:
        """Return the patterns at `indices`, with their labels and sources."""
        labels = [self.labels[index] for index in indices]
        sources = [self.sources[index] for index in indices]
        return replace(self, values=self.values[indices], labels=labels, sources=sources)


def convert_to_pixels(
    values: Array,
    labels: Sequence[str | None],
    hints: ReadHints,
    format_position: Callable[[int], str] | None = None,
) -> RawPatterns:
    """Interpret (K, rows, columns) `values` as bitmaps, gray levels or real numbers.

    `format_position` converts a flat index to a position in a text file, for error messages.
    """
    if hints.keep_real_values == "always":
        return RawPatterns("real", values.astype(float), labels)
    low = float(np.fmin.reduce(values, axis=None))
    high = float(np.fmax.reduce(values, axis=None))

    encoding = next(
        (levels for levels in ENCODINGS if low in levels and high in levels), _ZERO_ONE_ENCODING
    )
    if not _mask_invalid_values(values, encoding).any():
        is_known = values == values
        if encoding[0] == -1 and (is_zero := values == 0).any():
            # 0 is unknown, except in a pattern of 0 and 1. An int8 array is hopcli's own encoding.
            is_zero_one = (values == 1).any(axis=(1, 2)) & ~(values == -1).any(axis=(1, 2))
            is_zero_one &= values.dtype != np.int8 or format_position is not None
            is_known &= ~is_zero | is_zero_one[:, None, None]
        states = to_bipolar(values) * is_known
        return RawPatterns("bitmap", states, labels, is_intensity=encoding[-1] == 255)

    magnitude = max(-low, high)
    if hints.keep_real_values == "fractions" and magnitude <= 1:
        return RawPatterns("real", values.astype(float), labels)
    has_gray_range = low >= 0 or magnitude <= _MAX_SIGNED_GRAY
    if has_gray_range and _has_gray_levels(values) and not np.isnan(values.max()):
        background, span = (-1.0, 2.0) if low < 0 else (0.0, high)  # USPS uses -1 to 1

        def rescale_chunk(chunk: Array) -> Array:
            return np.ceil(255 * ((chunk - background) / span).clip(0, 1) - 0.5).astype(np.uint8)

        grayscale = map_chunks(rescale_chunk, values)
        return RawPatterns("grayscale", grayscale, labels, is_intensity=True)
    raise _make_invalid_pixel_error(values, format_position)


def concatenate_patterns(batches: Sequence[RawPatterns]) -> RawPatterns:
    """Concatenate `batches`, which come from one file and must have one shape."""
    if not batches:
        raise HopcliError("it contains no pattern; give rows of 1 and -1, or an image")
    shapes = {batch.shape for batch in batches}
    if len(shapes) > 1:
        shape_names = " and ".join(format_shape(shape) for shape in sorted(shapes)[:3])
        raise HopcliError(f"it contains {shape_names} patterns; use one shape per file")
    kinds = {batch.kind for batch in batches}
    kind = "grayscale" if "grayscale" in kinds else max(kinds)  # "real" sorts last, and holds ±1
    values = [
        to_grayscale_values(batch) if kind == "grayscale" else batch.values for batch in batches
    ]
    labels = [label for batch in batches for label in batch.labels]
    is_intensity = any(batch.is_intensity for batch in batches)
    return RawPatterns(kind, np.concatenate(values), labels, is_intensity=is_intensity)


def to_grayscale_values(raw: RawPatterns) -> Array:
    """Return the values of `raw` as uint8; a bitmap becomes 255 for foreground and else 0."""
    if raw.values.dtype == np.uint8:
        return raw.values
    return (raw.values > 0) * np.uint8(255)


def _make_invalid_pixel_error(
    values: Array, format_position: Callable[[int], str] | None
) -> HopcliError:
    """Return an error for the first of `values` that is outside the best-matching encoding."""
    encoding = min(ENCODINGS, key=lambda levels: int(_mask_invalid_values(values, levels).sum()))
    index = int(_mask_invalid_values(values, encoding).argmax())
    if format_position:
        position = format_position(index)
    else:
        pattern, row, column = np.unravel_index(index, values.shape)
        position = f"pattern {pattern + 1}, row {row + 1}, column {column + 1}"
    return HopcliError(
        f"{position}: {values.flat[index]:g} is not a pixel; "
        f"use {encoding[-1]} for foreground and {encoding[0]} for background"
    )


def _mask_invalid_values(values: Array, encoding: tuple[int, ...]) -> Array:
    """Return a mask of the `values` outside `encoding`. NaN is valid: it is an unknown pixel."""
    is_invalid = values == values
    for level in encoding:
        is_invalid &= values != level
    return is_invalid


def _has_gray_levels(values: Array) -> bool:
    """Return whether (K, rows, columns) `values` are gray levels.

    Two other things have many distinct values: binary rows without separators, such as 101, and
    a grid of 0 and 1 with sums or indices along its border.
    """
    levels = np.unique(values.ravel()[:_GRAY_SAMPLE_SIZE])
    if len(levels) < MIN_GRAY_LEVELS:
        levels = np.unique(values)
    if len(levels) < MIN_GRAY_LEVELS:
        return False
    if all(not f"{level:.0f}".strip("01") and level % 1 == 0 for level in levels):
        return False
    interior = values[:, 1:-1, 1:-1]
    has_binary_interior = interior.size and levels[-1] > interior.max() == 1
    return not has_binary_interior or bool(_mask_invalid_values(interior, _ZERO_ONE_ENCODING).any())
