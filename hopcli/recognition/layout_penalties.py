"""Lower confidences for ambiguous character positions, which column probabilities do not show."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise

from hopcli.recognition.alphabet import DIGITS, LETTER
from hopcli.recognition.text_line import Number, TextLine

MINUS_PROBABILITY = 0.7  # that a dash midway between a word and a number is a minus sign
SUPERSCRIPT_JOIN_PROBABILITY = 0.3  # that raised digits belong to the number before them
MIN_SUPERSCRIPT_RISE = 0.27  # of the baseline, as a fraction of the number's height


def apply_layout_penalties(text_line: TextLine) -> TextLine:
    """Return `text_line` with lower confidences for possible hyphens and superscripts."""
    penalties = [_compute_penalty(text_line, number) for number in text_line.numbers]
    total_penalty = math.prod(penalties)
    if total_penalty == 1:
        return text_line  # a copy would lose the cached properties
    numbers = [
        Number(number.tokens, number.confidence * penalty)
        for number, penalty in zip(text_line.numbers, penalties, strict=True)
    ]
    return replace(text_line, numbers=numbers, confidence=text_line.confidence * total_penalty)


def _compute_penalty(text_line: TextLine, number: Number) -> float:
    """Return the factor by which to multiply the confidence of `number`."""
    penalty = 1.0
    if _has_possible_hyphen(text_line, number):
        penalty *= MINUS_PROBABILITY
    if _has_superscript(text_line, number):
        penalty *= SUPERSCRIPT_JOIN_PROBABILITY
    return penalty


def _has_possible_hyphen(text_line: TextLine, number: Number) -> bool:
    """Return whether `number` starts with a dash that may be a hyphen, as in INV-2041.

    Such a dash follows a letter, and is not clearly closer to the number than to the letter.
    """
    first_token = number.tokens[0]
    tokens_after_letters = (
        right for left, right in pairwise(text_line.tokens) if left.character == LETTER
    )
    return (
        first_token.character == "-"
        and first_token in tokens_after_letters
        and not text_line.is_closer_to_next(first_token)
    )


def _has_superscript(text_line: TextLine, number: Number) -> bool:
    """Return whether `number` ends in raised digits, like an exponent or a price tag's cents."""
    digit_tokens = [token for token in number.tokens if token.character in DIGITS]
    vertical_spans = [text_line.token_corners[token][1:3, 1] for token in digit_tokens]
    bottoms = [bottom for _, bottom in vertical_spans]
    height = max(bottom - top for top, bottom in vertical_spans)
    return any(
        baseline - max(bottoms[split_index:]) > MIN_SUPERSCRIPT_RISE * height
        for split_index, baseline in enumerate(accumulate(bottoms[:-1], min), 1)
    )
