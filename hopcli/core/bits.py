"""Pack rows of pixels into bits, for fast comparison, counting and hashing.

A packed batch has the shape (words, B), because NumPy is slow to reduce many short rows.
"""

import numpy as np

from hopcli.core.arrays import Array

WORD_BITS = 32
HASH_MULTIPLIER = 0x9E3779B97F4A7C15  # 2**64 divided by the golden ratio


def pack_rows(pixels: Array) -> Array:
    """Pack the (B, N) boolean `pixels` into a (words, B) uint32 array."""
    row_count, size = pixels.shape
    word_count = -(-size // WORD_BITS)
    padded = np.zeros((row_count, word_count * WORD_BITS), bool)
    padded[:, :size] = pixels
    words = np.packbits(padded).view(np.uint32).reshape(row_count, word_count)
    return np.ascontiguousarray(words.T)


def count_set_bits(words: Array) -> Array:
    """Return the (B,) numbers of set bits in the (words, B) `words`."""
    return np.bitwise_count(words).sum(axis=0, dtype=np.int32)


def hash_rows(words: Array) -> Array:
    """Return (B,) 64-bit hashes of the (words, B) `words`, with a negligible collision rate."""
    powers = np.full((len(words), 1), HASH_MULTIPLIER, np.uint64).cumprod(axis=0)
    multipliers = powers ^ (powers >> 29)  # unmixed powers would cancel on Walsh patterns
    return (words * multipliers).sum(axis=0)
