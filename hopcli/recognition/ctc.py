"""Connectionist temporal classification (CTC): a text's probability over all of its alignments.

An alignment spreads a text over columns by repeating its classes and inserting blanks (class 0).
Two equal neighbors need a blank between them. `probabilities` is (B, T, C): the probability of
each class in each of T columns. `texts` holds B sequences of class indices. A text of length L has
S = 2L + 1 states: its classes, with a blank before, between and after them.
"""

from collections.abc import Sequence

import numpy as np

from hopcli.core.arrays import Array

EPSILON = 1e-300


def compute_likelihoods(probabilities: Array, texts: Sequence[Sequence[int]]) -> Array:
    """Return the (B,) probability of each of `texts` under `probabilities`."""
    state_classes, last_states = _insert_blanks(texts)
    emissions = _gather_emissions(probabilities, state_classes, last_states)
    forward, scales = _run_forward_pass(emissions, state_classes, np.zeros_like(last_states))
    rows = np.arange(len(last_states))
    ends_on_blank = forward[-1, rows, last_states]
    ends_on_character = np.where(last_states > 0, forward[-1, rows, last_states - 1], 0)
    return np.exp(np.log(scales).sum(axis=0)) * (ends_on_blank + ends_on_character)


def compute_posteriors(probabilities: Array, texts: Sequence[Sequence[int]]) -> Array:
    """Return the (B, T, C) class probabilities given `texts`; all 0 for a text that cannot fit."""
    state_classes, last_states = _insert_blanks(texts)
    emissions = _gather_emissions(probabilities, state_classes, last_states)
    forward, _ = _run_forward_pass(emissions, state_classes, np.zeros_like(last_states))
    # The backward pass is the forward pass with the columns and the states reversed.
    reversed_first_states = state_classes.shape[1] - 1 - last_states
    backward, _ = _run_forward_pass(
        emissions[::-1, :, ::-1], state_classes[:, ::-1], reversed_first_states
    )
    posteriors = forward * backward[::-1, :, ::-1] / np.maximum(emissions, EPSILON)
    posteriors /= np.maximum(posteriors.sum(axis=2, keepdims=True), EPSILON)
    return posteriors.swapaxes(0, 1) @ np.eye(probabilities.shape[2])[state_classes]


def stack_sequences(sequences: Sequence[Array]) -> Array:
    """Stack the (T, C) probabilities of `sequences` as (B, T, C), padding the ends with blanks."""
    probabilities = np.zeros((len(sequences), max(map(len, sequences)), sequences[0].shape[1]))
    probabilities[:, :, 0] = 1
    for padded, sequence in zip(probabilities, sequences, strict=True):
        padded[: len(sequence)] = sequence
    return probabilities


def compute_logit_gradient(
    probabilities: Array,
    column_slices: Sequence[slice],
    texts: Sequence[Sequence[int]],
    allowed: Array | float = 1,
) -> Array:
    """Return the (T, C) gradient of the negative log-likelihood with respect to the logits.

    Here `probabilities` is (T, C), the softmax of the logits, and each of `texts` lies in its own
    entry of `column_slices`. The (T, C) weights `allowed` restrict where each class may align.
    """
    restricted = probabilities * allowed
    batch = stack_sequences([restricted[columns] for columns in column_slices])
    gradient = np.zeros_like(probabilities)
    for columns, padded in zip(column_slices, compute_posteriors(batch, texts), strict=True):
        target = padded[: columns.stop - columns.start]
        gradient[columns] = probabilities[columns] * target.sum(axis=1, keepdims=True) - target
    return gradient


def _insert_blanks(texts: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """Return the (B, S) class of each state, and the (B,) index of each text's last state."""
    last_states = np.array([2 * len(text) for text in texts])
    state_classes = np.zeros((len(texts), last_states.max() + 1), np.intp)
    for row, text in zip(state_classes, texts, strict=True):
        row[1 : 2 * len(text) : 2] = text
    return state_classes, last_states


def _gather_emissions(probabilities: Array, state_classes: Array, last_states: Array) -> Array:
    """Return the (T, B, S) probability of each state's class, and 0 past `last_states`."""
    is_valid_state = np.arange(state_classes.shape[1]) <= last_states[:, None]
    rows = np.arange(len(last_states))[:, None]
    return probabilities.swapaxes(0, 1)[:, rows, state_classes].astype(float) * is_valid_state


def _run_forward_pass(
    emissions: Array, state_classes: Array, first_states: Array
) -> tuple[Array, Array]:
    """Return the (T, B, S) normalized forward variables, and their (T, B) normalizers."""
    forward = np.empty_like(emissions)
    scales = np.empty(emissions.shape[:2])
    can_skip_blank = state_classes[:, 2:] != state_classes[:, :-2]
    previous = (np.arange(state_classes.shape[1]) == first_states[:, None]).astype(float)
    for column, column_emissions in enumerate(emissions):
        current = previous.copy()
        current[:, 1:] += previous[:, :-1]
        current[:, 2:] += previous[:, :-2] * can_skip_blank
        current *= column_emissions
        scales[column] = current.sum(axis=1) + EPSILON
        previous = forward[column] = current / scales[column, :, None]
    return forward, scales
