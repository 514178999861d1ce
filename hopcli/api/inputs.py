"""Read the inputs that callers name or pass, and select patterns among them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

import numpy as np

from hopcli.api.preprocessing import Preprocessor, fit_patterns
from hopcli.core.arrays import Array, Shape
from hopcli.core.errors import HopcliError, emit_warning
from hopcli.core.patterns import Patterns
from hopcli.core.text import summarize_names
from hopcli.core.validation import (
    INPUT_VALIDATORS,
    validate_arguments,
    validate_integer,
    validate_shape,
)
from hopcli.formats.raw import RawPatterns, ReadHints
from hopcli.formats.sources import IN_MEMORY_NAME, ErrorHandler, find_sources, read_sources
lazy from hopcli.api.grid_inference import sample_without_model

# A name or path, Patterns, a Pillow image, a list of those, or an array.
type PatternSource = Any


@validate_arguments(**INPUT_VALIDATORS, fit=validate_shape, seed=validate_integer)
def read(
    *inputs: PatternSource,
    shape: Shape | None = None,
    ink: str | None = None,
    fit: Shape | None = None,
    select: Sequence[int] | None = None,
    seed: int = 0,
) -> Patterns:
    """Read labeled ±1 bitmaps from files, directories, built-in sets, arrays or images.

    Args:
        *inputs: Any INPUT of the command line, such as a path, "builtin:digits" or "random:5";
            Patterns, an array or a Pillow image; or a list of those.
        shape: The (rows, columns) of one pattern in the inputs. By default it is inferred.
        ink: "dark" or "light": which pixels are the foreground. In typed grids, 1 and # are dark.
        fit: The (rows, columns) into which each foreground is deskewed, centered and scaled.
        select: The indices of the patterns to keep, counted from 0 across all inputs.
        seed: The seed of "random:P" inputs.

    Returns:
        The patterns, which all have one shape, with their labels and sources.

    Example:
        >>> import hopcli
        >>> digits = hopcli.read("builtin:digits", select=[3, 7])
        >>> digits.labels, digits.bitmaps.shape
        (['3', '7'], (2, 10, 10))
    """
    options = InputOptions.from_inputs(*inputs, shape=shape, ink=ink, select=select, seed=seed)
    return Patterns.concatenate_batches(options.read_without_model(fit, strict=True))


def is_array(source: PatternSource) -> bool:
    """Return whether `source` is plain numbers, and not a name, a path, Patterns or an image."""
    first_item = source[0] if isinstance(source, list | tuple) and source else source
    is_image = hasattr(first_item, "getpixel")
    return not (is_image or isinstance(first_item, str | os.PathLike | Patterns))


def to_patterns(
    source: PatternSource,
    labels: Iterable[object] | None = None,
    array_labels: Sequence[str] | None = None,
) -> Patterns:
    """Return a validated copy of the patterns in `source`, with `labels` if those are given.

    `array_labels` labels `source` only if that is an array with as many patterns. Without labels,
    arrays and in-memory images are numbered from 0.
    """
    if is_array(source):
        patterns = Patterns.from_array(source, labels)
        if array_labels and len(array_labels) == len(patterns):
            return Patterns(patterns.pixels, array_labels)
        return patterns
    patterns = source if isinstance(source, Patterns) else read(source)
    if labels is None and set(patterns.labels) == set(patterns.sources) == {IN_MEMORY_NAME}:
        labels = range(len(patterns))
    return Patterns.from_array(patterns, labels)


@dataclass(frozen=True)
class InputOptions:
    """A flat list of inputs, with the options of `read` that select and interpret them."""

    inputs: Sequence[PatternSource]
    shape: Shape | None
    ink: str | None
    select: Sequence[int] | None  # counted from 0, across all inputs
    seed: int

    @classmethod
    @validate_arguments(**INPUT_VALIDATORS, seed=validate_integer)
    def from_inputs(
        cls,
        *inputs: PatternSource,
        shape: Shape | None = None,
        ink: str | None = None,
        select: Sequence[int] | None = None,
        seed: int = 0,
    ) -> Self:
        """Validate the options, and flatten each list of sources in `inputs`."""
        if not inputs or select == []:
            raise HopcliError("there is no input; give a file, a directory or builtin:digits")
        flat_inputs: list[PatternSource] = []
        for source in inputs:
            if isinstance(source, list | tuple) and not is_array(source):
                flat_inputs.extend(source)
            else:
                flat_inputs.append(source)
        return cls(flat_inputs, shape, ink, select, seed)

    def read_raw(
        self, hints: ReadHints, on_error: ErrorHandler | None = None
    ) -> Iterable[RawPatterns]:
        """Read the inputs one file at a time, and pass the error of a bad file to `on_error`.

        With `select`, a bad file always raises, since skipping it would shift the indices.
        """
        sources = find_sources(self.inputs)
        hints = replace(hints, ink=self.ink, seed=self.seed)
        if self.select is None:
            return read_sources(sources, hints, on_error)
        return _select_patterns(read_sources(sources, hints), np.array(self.select))

    def read_for_model(self, preprocessor: Preprocessor) -> Patterns:
        """Read the inputs, and convert them with a model's `preprocessor`."""
        files = self.read_raw(preprocessor.build_hints(self.shape))
        return self.join_patterns([preprocessor.convert_patterns(raw, self.ink) for raw in files])

    def read_without_model(self, fit: Shape | None = None, strict: bool = False) -> list[Patterns]:
        """Return the patterns of each file, normalized into the shape `fit` if that is given.

        With `strict`, images must keep their foreground, and those of one size get one shape.
        """
        files = self.read_raw(ReadHints(shape=self.shape))
        if fit:
            return [fit_patterns(raw, fit, self.ink) for raw in files]
        return sample_without_model(files, self.shape, self.ink, strict)

    def join_patterns(self, file_patterns: Sequence[Patterns]) -> Patterns:
        """Concatenate `file_patterns`, and warn about images that were inverted automatically."""
        patterns = Patterns.concatenate_batches(file_patterns)
        if patterns.inverted_sources and self.ink is None:
            sources = summarize_names(sorted(patterns.inverted_sources))
            emit_warning(
                f"{sources}: read inverted, with a light foreground; `ink=dark` prevents that"
            )
        return patterns


def _select_patterns(files: Iterable[RawPatterns], indices: Array) -> list[RawPatterns]:
    """Return the patterns at `indices`, in that order, grouped in runs that share a file."""
    selected_runs = []  # each with its position in `indices`
    offset = 0
    for raw in files:
        positions = np.flatnonzero((indices >= offset) & (indices < offset + len(raw)))
        run_starts = np.flatnonzero(np.diff(positions) > 1) + 1
        for run in np.split(positions, run_starts):
            if len(run):
                rows = (indices[run] - offset).tolist()
                selected_runs.append((run[0], raw.select_patterns(rows)))
        offset += len(raw)
    if indices.max() >= offset:
        raise HopcliError(f"`select` goes past the last of {offset:,} patterns; choose among those")
    return [raw for _, raw in sorted(selected_runs, key=itemgetter(0))]
