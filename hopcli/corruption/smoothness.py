"""The likelihood of a probe as any glyph in the patterns' style, whether stored or not.

Each pixel depends on the four neighbors that precede it in row-major order, as it does in the
patterns, and is then flipped at one of several noise rates.
"""

import numpy as np

from hopcli.core.arrays import CHUNK_VALUES, Array

NOISE_RATES = (0.015, 0.08, 0.2)
LOG_SCALE = 1_024  # log probabilities are integer multiples of its reciprocal, so sums are exact
CONTEXT_COUNT = 32  # of a pixel with its four neighbors


class SmoothnessModel:
    """A model of glyphs that are as smooth as the (P, rows, columns) `patterns`."""

    def __init__(self, patterns: Array) -> None:
        examples = patterns[:: patterns.size // CHUNK_VALUES + 1] > 0
        counts = np.ones(CONTEXT_COUNT)
        for view in examples, examples[:, :, ::-1], examples.transpose(0, 2, 1):
            counts += np.bincount(_encode_contexts(view).ravel(), minlength=CONTEXT_COUNT)
        codes = np.arange(CONTEXT_COUNT)
        flip_counts = np.bitwise_count(codes[:, None] ^ codes)
        rates = np.reshape(NOISE_RATES, (-1, 1, 1))
        noisy_counts = counts @ (rates**flip_counts * (1 - rates) ** (5 - flip_counts))
        pairs = noisy_counts.reshape(len(rates), -1, 2)
        log_probabilities = np.log(pairs / pairs.sum(axis=2, keepdims=True))
        # The last entry of each row stands for an unknown pixel, which has probability 1.
        table = np.pad(log_probabilities.reshape(len(rates), -1), ((0, 0), (0, 1)))
        self._log_table = np.rint(table * LOG_SCALE).astype(np.int16)

    def compute_log_evidence(self, bitmaps: Array) -> Array:
        """Return the (B,) log probabilities of the known pixels of the (B, H, W) `bitmaps`."""
        contexts = _encode_contexts(bitmaps > 0).astype(np.intp)
        if not bitmaps.all():
            contexts[(bitmaps == 0).reshape(len(bitmaps), -1).T] = CONTEXT_COUNT
        by_rate = [table.take(contexts).sum(axis=0, dtype=np.int32) for table in self._log_table]
        return np.max(by_rate, axis=0) / LOG_SCALE - np.log(len(NOISE_RATES))


def _encode_contexts(foreground: Array) -> Array:
    """Return (N, B) codes: each pixel in the lowest bit, under its four preceding neighbors."""
    count, rows, columns = foreground.shape
    padded = np.zeros((rows + 1, columns + 2, count), np.uint8)
    padded[1:, 1:-1] = foreground.transpose(1, 2, 0)
    above, current = padded[:-1], padded[1:]
    neighbors = current[:, :-2] + 2 * above[:, :-2] + 4 * above[:, 1:-1] + 8 * above[:, 2:]
    return (current[:, 1:-1] + 2 * neighbors).reshape(rows * columns, count)
