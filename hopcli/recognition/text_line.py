"""A recognized text line: its tokens and numbers, and their positions in the image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from hopcli.core.arrays import Array
from hopcli.recognition.alphabet import ALPHABET, DIGITS
from hopcli.recognition.number_model import ColumnPredictions

type Region = tuple[float, float, float, float]  # left, top, right, bottom

POINTS = ".,"
MIN_GAP_DIFFERENCE = 3  # strip pixels by which one gap must exceed another to be clearly wider


@dataclass(frozen=True)
class Token:
    """One recognized character."""

    character: str  # a member of ALPHABET
    position: float  # its center, as a fraction of the text line's width


@dataclass(frozen=True, eq=False)
class Number:
    """The tokens of one number, and the probability that they are correct."""

    tokens: list[Token]
    confidence: float

    @property
    def text(self) -> str:
        return join_tokens(self.tokens)

    @property
    def digit_count(self) -> int:
        return sum(token.character in DIGITS for token in self.tokens)


@dataclass(frozen=True, eq=False)
class TextLine:
    """The result of reading one region of an image as a text line."""

    region: Region
    tokens: list[Token]  # all that were recalled, including letters and symbols
    numbers: list[Number]
    confidence: float  # the probability that `numbers` is correct and complete
    views: list[ColumnPredictions]
    strip: Array  # the standardized strip of the first view

    @property
    def expected_correct_digits(self) -> float:
        """The expected number of correctly recognized digits."""
        return sum(number.digit_count * number.confidence for number in self.numbers)

    @cached_property
    def x_positions(self) -> list[float]:
        """Each token's x coordinate in the image."""
        left, _, right, _ = self.region
        return [left + token.position * (right - left) for token in self.tokens]

    @cached_property
    def digit_pitches(self) -> list[float]:
        """The distances between adjacent digits, as fractions of the text line's width."""
        return [
            right.position - left.position
            for left, right in pairwise(self.tokens)
            if left.character in DIGITS and right.character in DIGITS
        ]

    @cached_property
    def token_corners(self) -> dict[Token, Array]:
        """The (4, 2) corners of the bounding box of each token of `numbers`, in image pixels."""
        return {
            token: self._compute_corners(token)
            for number in self.numbers
            for token in number.tokens
        }

    def contains_character(self, character: str) -> bool:
        return any(token.character == character for token in self.tokens)

    def compute_token_confidence(self, token: Token) -> float:
        """Return the peak probability of `token` within a column of it, averaged over the views."""
        class_index = ALPHABET.index(token.character)
        peaks = []
        for view in self.views:
            column = int(token.position * len(view.probabilities))
            peaks.append(view.probabilities[max(column - 1, 0) : column + 2, class_index].max())
        return float(sum(peaks) / len(peaks))

    def is_closer_to_next(self, token: Token) -> bool:
        """Return whether the gap before `token` is clearly wider than the gap after it."""
        is_foreground_column = np.pad(_threshold_foreground(self._foreground.max(axis=0)), 1)
        starts, stops = np.flatnonzero(np.diff(is_foreground_column)).reshape(-1, 2).T
        run_index = np.abs((starts + stops) / 2 - token.position * self.strip.shape[1]).argmin()
        gaps = np.concatenate([[0], starts[1:] - stops[:-1], [0]])
        return bool(gaps[run_index] > gaps[run_index + 1] + MIN_GAP_DIFFERENCE)

    def _compute_corners(self, token: Token) -> Array:
        """Return the (4, 2) corners of the foreground between `token` and its neighbors."""
        left, top, right, bottom = self.region
        height, width = self.strip.shape
        start, stop = self._compute_token_span(token)
        first_x = max(round(start * width), 0)
        foreground = self._foreground[:, first_x : max(round(stop * width), first_x + 1)]
        ys, xs = np.nonzero(_threshold_foreground(foreground))
        x0, x1 = (left + (first_x + x) * (right - left) / width for x in (xs.min(), xs.max() + 1))
        y0, y1 = (top + y * (bottom - top) / height for y in (ys.min(), ys.max() + 1))
        return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])

    def _compute_token_span(self, token: Token) -> tuple[float, float]:
        """Return the range that `token` may occupy, in fractions of the text line's width."""
        height, width = self.strip.shape
        is_point = token.character in POINTS
        if is_point:
            radius = 0.1 * height / width
        else:
            radius = 0.6 * max(self.digit_pitches, default=0.75 * height / width)
        start = token.position - radius
        stop = token.position + radius
        for neighbor in self.tokens:
            # A point is narrower than a digit, so it gets less of the distance between the two.
            if is_point == (neighbor.character in POINTS):
                fraction = 0.5
            elif is_point:
                fraction = 0.3
            else:
                fraction = 0.75
            boundary = token.position + fraction * (neighbor.position - token.position)
            if neighbor.position < token.position:
                start = max(start, boundary)
            elif neighbor.position > token.position:
                stop = min(stop, boundary)
        return start, stop

    @cached_property
    def _foreground(self) -> Array:
        """The strip minus each row's lower quartile, which removes horizontal ruled lines."""
        quartile_index = self.strip.shape[1] // 4
        row_quartiles = np.partition(self.strip, quartile_index)[:, [quartile_index]]
        return (self.strip - row_quartiles.clip(0)).clip(0)


def join_tokens(tokens: Sequence[Token]) -> str:
    """Return the characters of `tokens` as a string."""
    return "".join(token.character for token in tokens)


def _threshold_foreground(values: Array) -> Array:
    """Return where the standardized `values` reach half their maximum, or 1 if that is lower."""
    return values >= min(values.max() / 2, 1)
