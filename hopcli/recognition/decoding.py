"""Decode the column predictions of a text line into numbers, and score them in every view."""

import math
import re
from itertools import groupby, islice, pairwise

import numpy as np

from hopcli.core.arrays import Array
from hopcli.recognition import ctc
from hopcli.recognition.alphabet import (
    ALPHABET,
    BLANK,
    DIGITS,
    LETTER,
    MULTILINE,
    PUNCTUATION,
    SPACE,
    SYMBOL,
    encode_text,
)
from hopcli.recognition.number_model import ColumnPredictions
from hopcli.recognition.text_line import POINTS, Number, Region, TextLine, Token, join_tokens

# The prior odds of one more number in a text line, against a faint point or a wide gap.
EXTRA_NUMBER_PRIOR = 0.3
CERTAIN_BLANK_PROBABILITY = 0.9999

_NUMBER_PATTERN = re.compile(rf"-?(?:(?<![{LETTER}.])\.)?\d(?:[.,-]*\d)*-?")
_SIGN_BEFORE_SYMBOL_PATTERN = re.compile(rf"(?<!\d)-(?={SYMBOL}\d)")
_SEPARATOR_CLASSES = encode_text(SPACE + LETTER + SYMBOL + MULTILINE)
_POINT_CLASSES = encode_text(POINTS)
_PUNCTUATION_CLASSES = encode_text(PUNCTUATION)


def decode_tokens(classes: Array) -> list[Token]:
    """Return the tokens of the (T,) column `classes`, with repeats merged and blanks dropped."""
    tokens = []
    column = 0
    for class_index, run in groupby(classes.tolist()):
        run_length = len(list(run))
        if ALPHABET[class_index] != BLANK:
            tokens.append(Token(ALPHABET[class_index], (column + run_length / 2) / len(classes)))
        column += run_length
    # The minus of -$5 belongs to the 5, so the currency symbol between them is dropped.
    matches = _SIGN_BEFORE_SYMBOL_PATTERN.finditer(join_tokens(tokens))
    currency_indices = {match.end() for match in matches}
    return [token for index, token in enumerate(tokens) if index not in currency_indices]


def select_best_candidate(
    region: Region, candidates: list[list[Token]], views: list[ColumnPredictions], strip: Array
) -> TextLine:
    """Return the most probable of the token sequences in `candidates`, as a text line.

    Each number is scored in all `views`, within its own segment of the text line. `region` and
    `strip` are only stored in the result.
    """
    # Of the candidates that have the same text, the first one is kept.
    distinct = list({join_tokens(tokens): tokens for tokens in reversed(candidates)}.values())
    candidate_numbers = [_find_numbers(tokens) for tokens in distinct]
    likelihoods = iter(_score_segments(distinct, candidate_numbers, views))
    text_lines = []
    for tokens, numbers in zip(distinct, candidate_numbers, strict=True):
        segment_likelihoods = list(islice(likelihoods, max(len(numbers), 1)))
        separator_probabilities = (
            _compute_separator_probability(views, left[-1], right[0])
            for left, right in pairwise(numbers)
        )
        boundaries = [1, *separator_probabilities, 1]
        scored_numbers = [
            Number(number, segment_likelihoods[index] * boundaries[index] * boundaries[index + 1])
            for index, number in enumerate(numbers)
        ]
        confidence = math.prod(segment_likelihoods + boundaries)
        text_lines.append(TextLine(region, tokens, scored_numbers, confidence, views, strip))
    return max(text_lines, key=_apply_number_count_prior)


def _apply_number_count_prior(text_line: TextLine) -> float:
    """Return the confidence of `text_line`, discounted for each number after its first."""
    return text_line.confidence * EXTRA_NUMBER_PRIOR ** max(len(text_line.numbers) - 1, 0)


def _find_numbers(tokens: list[Token]) -> list[list[Token]]:
    """Return the runs of `tokens` that form numbers."""
    matches = _NUMBER_PATTERN.finditer(join_tokens(tokens))
    return [tokens[match.start() : match.end()] for match in matches]


def _score_segments(
    candidates: list[list[Token]],
    candidate_numbers: list[list[list[Token]]],
    views: list[ColumnPredictions],
) -> list[float]:
    """Return the likelihood of each segment of each candidate, averaged over `views`.

    A candidate is cut midway between its numbers. One with no number has a single segment.
    """
    sequences = []
    texts = []
    for tokens, numbers in zip(candidates, candidate_numbers, strict=True):
        cuts = ((left[-1].position + right[0].position) / 2 for left, right in pairwise(numbers))
        for number, (start, stop) in zip(numbers or [[]], pairwise([0, *cuts, 1]), strict=True):
            segment_tokens = [token for token in tokens if start <= token.position < stop]
            sequences += [_fold_segment(view.probabilities, number, start, stop) for view in views]
            texts += [_encode_segment(segment_tokens, number)] * len(views)
    likelihoods = ctc.compute_likelihoods(ctc.stack_sequences(sequences), texts)
    return likelihoods.reshape(-1, len(views)).mean(axis=1).tolist()


def _encode_segment(segment_tokens: list[Token], number: list[Token]) -> list[int]:
    """Return the classes of the `segment_tokens` that `_fold_segment` does not make blank."""
    if not number:
        return []
    last_position = number[-1].position
    significant_tokens = [
        token
        for token in segment_tokens
        if token.character in (DIGITS + PUNCTUATION if token.position <= last_position else "-")
    ]
    return encode_text(join_tokens(significant_tokens))


def _fold_segment(probabilities: Array, number: list[Token], start: float, stop: float) -> Array:
    """Return a segment of the (T, C) `probabilities`, with irrelevant classes added to the blank.

    `start` and `stop` are fractions of T. A class is irrelevant where it would not change `number`.
    """
    column_count = len(probabilities)
    first_column = min(round(start * column_count), column_count - 1)
    segment = probabilities[first_column : max(round(stop * column_count), first_column + 1)].copy()
    is_irrelevant = np.zeros(segment.shape, bool)
    if number:
        columns = np.arange(first_column, first_column + len(segment))
        positions = (columns[:, None] + 0.5) / column_count
        first_digit = next(token for token in number if token.character in DIGITS)
        is_after_number = positions > number[-1].position
        is_irrelevant[:, _SEPARATOR_CLASSES] = (positions < first_digit.position) | is_after_number
        is_irrelevant[:, _POINT_CLASSES] = is_after_number
    else:
        is_irrelevant[:, _SEPARATOR_CLASSES + _PUNCTUATION_CLASSES] = True
    segment[:, 0] += (segment * is_irrelevant).sum(axis=1)

    # One blank column is equivalent to a run of them, and faster to score.
    is_blank = segment[:, 0] > CERTAIN_BLANK_PROBABILITY
    is_repeated_blank = np.concatenate([[False], is_blank[1:] & is_blank[:-1]])
    return (segment * ~is_irrelevant)[~is_repeated_blank]


def _compute_separator_probability(
    views: list[ColumnPredictions], left: Token, right: Token
) -> float:
    """Return the probability of a separator between `left` and `right`, averaged over `views`."""
    joined_probabilities = []
    for view in views:
        column_count = len(view.probabilities)
        start = int(left.position * column_count)
        stop = math.ceil(right.position * column_count)
        gap = view.probabilities[start:stop]
        joined_probabilities.append((1 - gap[:, _SEPARATOR_CLASSES].sum(axis=1)).prod())
    return 1 - float(np.mean(joined_probabilities))
