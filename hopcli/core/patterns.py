"""A set of labeled ±1 bitmaps, with methods that compare states to them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hopcli.core import bits
from hopcli.core.arrays import (
    Array,
    Shape,
    flatten_bitmaps,
    format_shape,
    infer_shape,
    make_read_only,
    map_chunks,
    to_int32,
    to_numeric_array,
    to_states,
)
from hopcli.core.errors import HopcliError, check_choice, emit_warning
from hopcli.core.text import escape_control_characters, format_count
lazy from hopcli.core import notebook

_REPR_LABEL_COUNT = 10
_REPR_LABEL_LENGTH = 12


@dataclass(frozen=True, eq=False, repr=False)
class Patterns:
    """P labeled bitmaps of one shape, with N pixels each.

    Indexing with an integer, a slice, a sequence of indices or a label returns a `Patterns`.

    Attributes:
        bitmaps: The (P, rows, columns) pixels: +1 for foreground, −1 for background and 0 for
            unknown.
        labels: The label of each pattern.
        sources: The name of the input that each pattern came from. Defaults to `labels`.

    Example:
        >>> import hopcli
        >>> digits = hopcli.read("builtin:digits")
        >>> digits[2:4].labels
        ['2', '3']
        >>> digits["7"].bitmaps.shape
        (1, 10, 10)
    """

    pixels: Array  # (P, rows, columns): the internal form of `bitmaps`, as int8 or floats
    labels: Sequence[str]
    sources: Sequence[str] = ()
    fitted: bool = False  # whether the foreground was deskewed, centered and scaled
    inverted_sources: frozenset[str] = frozenset()  # whose polarity was inverted on reading

    def __post_init__(self) -> None:
        if len(self.labels) != len(self):
            raise HopcliError(
                f"{len(self)} patterns have {len(self.labels)} labels; provide one per pattern"
            )
        object.__setattr__(self, "sources", self.sources or self.labels)

    def __repr__(self) -> str:
        labels = [label[:_REPR_LABEL_LENGTH] for label in self.labels[:_REPR_LABEL_COUNT]]
        if len(self) > _REPR_LABEL_COUNT:
            labels.append("...")
        summary = f"{format_count(len(self), 'pattern')} of {format_shape(self.shape)}"
        return f"<{summary}: {escape_control_characters(' '.join(labels))}>"

    def _repr_html_(self) -> str:
        tiles = zip(self.labels, self.current_pixels, strict=True)
        return notebook.render_titled(self, notebook.render_gallery(tiles, len(self)))

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, key: int | str | slice | Sequence[int] | Array) -> Patterns:
        if isinstance(key, str):
            check_choice("label", key, self.unique_labels)
            key = np.array(self.labels) == key
        indices = np.atleast_1d(np.arange(len(self))[key]).tolist()
        return replace(
            self,
            pixels=self.current_pixels[indices],
            labels=[self.labels[index] for index in indices],
            sources=[self.sources[index] for index in indices],
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.bitmaps, dtype, copy=copy)

    @classmethod
    def from_pixels(cls, pixels: Array) -> Patterns:
        """Wrap the (P, rows, columns) `pixels` with empty labels, and do not validate them."""
        return cls(pixels, [""] * len(pixels))

    @classmethod
    def from_array(
        cls,
        values: Patterns | ArrayLike,
        labels: Iterable[object] | None = None,
        allow_unknown: bool = False,
    ) -> Patterns:
        """Return a validated copy of `values`, of shape (P, N), (P, rows, columns) or (N,).

        `labels` default to those of `values` if it is a `Patterns`, and otherwise to "0", "1" and
        so on. An unknown pixel is an error unless `allow_unknown` is true.
        """
        original = values if isinstance(values, Patterns) else None
        if original is not None:
            values = original.pixels_with_nan
        array = np.atleast_2d(to_numeric_array(values, "the patterns", allow_unknown=True))
        if array.ndim > 3 or not array.size:
            raise HopcliError(
                f"the patterns have shape {array.shape}; expected (P, N) or (P, rows, columns)"
            )
        if array.ndim == 2 and labels is None and _looks_like_one_bitmap(*array.shape):
            emit_warning(
                f"A {format_shape(array.shape)} array is interpreted as {len(array)} flat "
                "patterns. For one bitmap, pass array[None]."
            )
        shape = array.shape[1:] if array.ndim == 3 else infer_shape(array.shape[1])
        pixels = to_states(flatten_bitmaps(array), "the patterns").reshape(-1, *shape)

        if labels is None:
            labels = range(len(pixels)) if original is None else original.labels
        label_strings = [str(label) for label in labels]
        if original is None:
            patterns = cls(pixels, label_strings)
        else:
            patterns = replace(original, pixels=pixels, labels=label_strings)
        if not allow_unknown:
            patterns._reject_unknown_pixels()
        return patterns

    @classmethod
    def concatenate_batches(cls, batches: Sequence[Patterns]) -> Patterns:
        """Concatenate `batches`, or raise HopcliError if their shapes differ."""
        first = batches[0]
        for batch in batches:
            if batch.shape != first.shape:
                raise HopcliError(
                    f"{batch.sources[0]} is {format_shape(batch.shape)} but {first.sources[0]} is "
                    f"{format_shape(first.shape)}; resize them to one size, or use `fit`"
                )
        return cls(
            np.concatenate([batch.pixels for batch in batches]),
            [label for batch in batches for label in batch.labels],
            [source for batch in batches for source in batch.sources],
            first.fitted,
            frozenset().union(*(batch.inverted_sources for batch in batches)),
        )

    @cached_property
    def bitmaps(self) -> Array:
        """The (P, rows, columns) pixels for callers, in which int8 is widened to int32."""
        bitmaps = to_int32(self.pixels)
        return bitmaps if self.pixels.flags.writeable else make_read_only(bitmaps)

    @property
    def current_pixels(self) -> Array:
        """The pixels, including any edits that a caller has made to `bitmaps`."""
        return vars(self).get("bitmaps", self.pixels)

    @property
    def pixels_with_nan(self) -> Array:
        """The current pixels, with NaN for unknown ones if 0 could be mistaken for background."""
        pixels = self.current_pixels
        if pixels.dtype.kind != "f" and pixels.min() == 0:
            return np.where(pixels, pixels, np.nan)
        return pixels

    @property
    def shape(self) -> Shape:
        """The (rows, columns) of one bitmap."""
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def size(self) -> int:
        """The number of pixels in one bitmap, N."""
        return math.prod(self.shape)

    @property
    def states(self) -> Array:
        """The (P, N) pixels, flattened in row-major order."""
        return flatten_bitmaps(self.pixels)

    @cached_property
    def unique_labels(self) -> list[str]:
        """The distinct labels, in order of first appearance."""
        return list(dict.fromkeys(self.labels))

    @cached_property
    def classes(self) -> Array:
        """The (P,) index of each pattern's label in `unique_labels`."""
        index_by_label = {label: index for index, label in enumerate(self.unique_labels)}
        return np.array([index_by_label[label] for label in self.labels], np.intp)

    @cached_property
    def first_duplicate_indices(self) -> Array:
        """The (P,) index of the first pattern that equals each pattern, usually its own index."""
        return self.find_indices(self.states)

    @property
    def probes(self) -> Array:
        """The (P, N) int8 signs of the states, with 0 for an unknown pixel."""
        if self.pixels.dtype.kind == "f":
            return np.sign(self.states).astype(np.int8)
        return self.states

    @cached_property
    def packed_foreground(self) -> Array:
        """The (words, P) foreground, packed into bits."""
        return map_chunks(lambda chunk: bits.pack_rows(chunk > 0).T, self.states).T.copy()

    def compute_overlaps(self, states: Array) -> Array:
        """Return the (B, P) products ξ·s with (B, N) `states`: N − 2 × the Hamming distance."""
        return states.astype(np.float32, copy=False) @ self._transposed_states

    def reduce_by_label(self, values: Array) -> Array:
        """Return the (B, labels) maxima of the (B, P) `values` over each label's patterns."""
        order = self.classes.argsort(kind="stable")
        class_starts = np.flatnonzero(np.diff(self.classes[order], prepend=-1))
        return np.maximum.reduceat(values.take(order, axis=1), class_starts, axis=1)

    def find_indices(self, states: Array) -> Array:
        """Return the (B,) index of the first pattern equal to each of the ±1 `states`, or −1."""
        if not len(self):
            return np.full(len(states), -1)
        sorted_hashes, first_indices = self._hash_index
        pattern_words = self.packed_foreground

        def find_in_chunk(chunk: Array) -> Array:
            words = bits.pack_rows(chunk > 0)
            positions = sorted_hashes.searchsorted(bits.hash_rows(words))
            candidates = first_indices.take(positions, mode="clip")
            is_match = (pattern_words.take(candidates, axis=1) == words).all(axis=0)
            is_not_bipolar = np.abs(chunk) != 1
            if is_not_bipolar.any():
                is_match &= ~is_not_bipolar.any(axis=1)
            return np.where(is_match, candidates, -1)

        return map_chunks(find_in_chunk, states)

    def compute_correlations(self, states: Array) -> Array:
        """Return the (B, P) Pearson correlations with the ±1 `states`, or 0 for a blank bitmap."""
        state_means = states.mean(axis=1, keepdims=True)
        covariances = self.compute_overlaps(states) / self.size - state_means * self._means
        deviation_products = np.sqrt((1 - state_means**2) * (1 - self._means**2))
        return covariances / np.where(deviation_products > 0, deviation_products, np.inf)

    def compute_best_correlation(self, states: Array) -> Array:
        """Return the (B,) highest correlation of each of the ±1 `states` with any pattern."""

        def compute_chunk_maxima(chunk: Array) -> Array:
            return self.compute_correlations(chunk).max(axis=1, initial=-1)

        return map_chunks(compute_chunk_maxima, states, width=len(self))

    def compute_noise_correlation(self, attempt_count: int = 1) -> float:
        """Return the correlation with any pattern that pure noise exceeds about 3% of the time.

        The noise gets `attempt_count` independent attempts.
        """
        return math.sqrt(2 * math.log(5 * attempt_count * max(len(self), 1)) / self.size)

    def _reject_unknown_pixels(self) -> None:
        """Raise an error that locates the first unknown pixel, if there is one."""
        if self.pixels.all():
            return
        index, row, column = np.argwhere(self.pixels == 0)[0].tolist()
        raise HopcliError(
            f"{self.sources[index] or 'a pattern'}: row {row + 1}, column {column + 1} is unknown; "
            "only a probe may have unknown pixels, so write 1 or -1"
        )

    @cached_property
    def _transposed_states(self) -> Array:
        return self.states.T.astype(np.float32)

    @cached_property
    def _means(self) -> Array:
        return self.states.mean(axis=1)

    @cached_property
    def _hash_index(self) -> tuple[Array, Array]:
        """The sorted distinct hashes of the patterns, and the first pattern that has each."""
        return np.unique(bits.hash_rows(self.packed_foreground), return_index=True)


def join_layer_states(patterns: Patterns, targets: Patterns) -> Array:
    """Return the stored states of a network: `patterns`, then `targets` if it is a second layer."""
    return patterns.states if targets is patterns else np.hstack([patterns.states, targets.states])


def _looks_like_one_bitmap(rows: int, columns: int) -> bool:
    """Return whether a `rows` by `columns` array is plausibly a bitmap, not flat patterns."""
    is_roughly_square = columns <= 2 * rows and rows <= 2 * columns
    return columns > 4 and is_roughly_square and (columns <= 32 or rows == columns)
