"""How a recognizer's stored patterns stand for classes."""

import numpy as np

from hopcli.core.arrays import Array

PATTERNS_PER_CLASS = 4  # stored next to each other
LOGIT_SCALE = 0.125  # a class's logit per unit of overlap with its nearest pattern


def compute_class_probabilities(overlaps: Array, logit_offsets: Array | float = 0) -> Array:
    """Return the (T, C) softmax of the (T, P) `overlaps`, with `logit_offsets` for the classes."""
    class_overlaps = overlaps.reshape(
        -1, overlaps.shape[1] // PATTERNS_PER_CLASS, PATTERNS_PER_CLASS
    )
    logits = LOGIT_SCALE * class_overlaps.max(axis=2) + logit_offsets
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)
