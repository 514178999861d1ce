"""Derive the CTC target of a line, and the columns at which each class may be emitted."""

import numpy as np

from hopcli.core.arrays import Array
from hopcli.recognition.alphabet import (
    ALPHABET,
    DIGITS,
    LETTER,
    MULTILINE,
    PUNCTUATION,
    SPACE,
    SYMBOL,
)
from hopcli.recognition.strips import COLUMN_STRIDE
from hopcli.training.lines.camera import OVERSAMPLING
from hopcli.training.lines.line import Span

BLANK_INDEX = 0
COLUMN_WIDTH = OVERSAMPLING * COLUMN_STRIDE  # of a feature column, in the pixels of a crop


def label_columns(spans: list[Span], column_count: int) -> tuple[tuple[int, ...], Array]:
    """Return the class indices of `spans`, and the (column_count, C) mask of allowed classes.

    A character is allowed near its center, and a word along its whole length.
    """
    column_centers = (np.arange(column_count) + 0.5) * COLUMN_WIDTH
    allowed_classes = np.zeros((column_count, len(ALPHABET)), bool)
    allowed_classes[:, BLANK_INDEX] = True
    target = []
    for span in _convert_to_class_spans(spans):
        class_index = ALPHABET.index(span.character)
        half_width = (span.right - span.left) / 2
        distances = np.abs(column_centers - (span.left + span.right) / 2)
        radius = half_width if span.character in (LETTER, MULTILINE, SPACE) else half_width / 2
        radius = max(radius, distances.min() + 1, 0.8 * COLUMN_WIDTH)
        allowed_classes[distances <= radius, class_index] = True
        if span.character in (LETTER, MULTILINE):
            allowed_classes[distances < half_width - COLUMN_WIDTH, BLANK_INDEX] = False
        target.append(class_index)
    return tuple(target), allowed_classes


def _convert_to_class_spans(spans: list[Span]) -> list[Span]:
    """Map `spans` to ALPHABET. A word becomes one letter; spaces remain only between numbers."""
    merged: list[Span] = []
    for span in spans:
        if not span.character:
            continue
        label = _classify_character(span.character)
        if merged and label == merged[-1].character and label in (LETTER, SYMBOL, SPACE):
            merged[-1].right = span.right
        else:
            merged.append(Span(label, span.left, span.right))
    is_numeric = [False, *(span.character in DIGITS + PUNCTUATION for span in merged), False]
    return [
        span
        for index, span in enumerate(merged, start=1)
        if span.character != SPACE or (is_numeric[index - 1] and is_numeric[index + 1])
    ]


def _classify_character(character: str) -> str:
    """Return the member of ALPHABET that represents `character`."""
    if character in DIGITS + PUNCTUATION + SPACE:
        return character
    if character == "\n":
        return MULTILINE
    return LETTER if character.isalpha() else SYMBOL
