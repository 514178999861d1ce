"""A straightforward Bayesian decoder that is not told the corruption, and corruptions to test."""

from itertools import product

import numpy as np

import hopcli

FLIP_RATES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4)
ERASE_RATES = (0.2, 0.35, 0.5, 0.7, 0.85)
BLOCK_SIDES = (4, 5, 6, 7, 10)
MAX_BLOCK_AREA = 60
CHUNK_SIZE = 500


def occlude_half(bitmaps, seed):
    """Set the top, bottom, left or right half of each of the (B, 10, 10) `bitmaps` to −1."""
    halves = np.zeros((4, 10, 10), bool)
    halves[0, :5] = halves[1, 5:] = halves[2, :, :5] = halves[3, :, 5:] = True
    half_indices = np.random.default_rng(seed).integers(4, size=len(bitmaps))
    return np.where(halves[half_indices], -1, bitmaps)


def make_corruption(**levels):
    """Return a function of (bitmaps, seed) that applies the corruption `levels`."""
    return lambda bitmaps, seed: hopcli.corrupt(bitmaps, seed=seed, **levels)


CORRUPTIONS = {
    "flips 0.2": make_corruption(noise=0.2),
    "flips 0.3": make_corruption(noise=0.3),
    "erase 0.3": make_corruption(erase=0.3),
    "erase 0.5": make_corruption(erase=0.5),
    "a 5x5 block": make_corruption(occlude=0.25),
    "the same, then flips 0.05": make_corruption(occlude=0.25, noise=0.05),
    "a 7x7 block": make_corruption(occlude=0.5),
    "one half blank": occlude_half,
    "shift 1": make_corruption(shift=1),
    "shift 1, then flips 0.2": make_corruption(shift=1, noise=0.2),
}


def iter_hypotheses(patterns):
    """Yield each corruption's prior and foreground probabilities for (P, 10, 10) `patterns`."""
    foreground = patterns > 0
    padded = np.pad(foreground, ((0, 0), (1, 1), (1, 1)))
    for top, left in product(range(3), repeat=2):
        shifted = padded[:, top : top + 10, left : left + 10]
        shift_prior = 0.8 if top == left == 1 else 0.025
        for rate in FLIP_RATES:
            yield shift_prior * 0.6 / len(FLIP_RATES), np.where(shifted, 1 - rate, rate)
        for rate in ERASE_RATES:
            yield shift_prior * 0.2 / len(ERASE_RATES), np.where(shifted, 1 - rate, 0.01)
    blocks = [
        np.s_[:, top : top + height, left : left + width]
        for height, width in product(BLOCK_SIDES, repeat=2)
        if height * width <= MAX_BLOCK_AREA
        for top in range(11 - height)
        for left in range(11 - width)
    ]
    for block, rate in product(blocks, (0.005, 0.06)):
        occluded = foreground.copy()
        occluded[block] = False
        yield 0.1 / len(blocks), np.where(occluded, 1 - rate, rate)


def decode_probes(patterns, probes):
    """Return the (B,) indices of the `patterns` with the largest posterior for `probes`."""
    priors, probabilities = zip(*iter_hypotheses(patterns), strict=True)
    probabilities = np.reshape(probabilities, (-1, 100))
    logits = np.log(probabilities / (1 - probabilities)).T.astype(np.float32)
    log_priors = np.log(priors).repeat(len(patterns))
    offsets = (np.log(1 - probabilities).sum(axis=1) + log_priors).astype(np.float32)
    predictions = []
    for chunk in np.array_split(probes.reshape(-1, 100) > 0, len(probes) // CHUNK_SIZE + 1):
        scores = chunk.astype(np.float32) @ logits + offsets
        likelihoods = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-40))
        pattern_likelihoods = likelihoods.reshape(len(chunk), -1, len(patterns)).sum(axis=1)
        predictions.append(pattern_likelihoods.argmax(axis=1))
    return np.concatenate(predictions)
