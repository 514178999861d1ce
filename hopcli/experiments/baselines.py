"""Train the feed-forward baselines on the patterns that a network stores."""

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream
from hopcli.core.errors import check_choice
from hopcli.corruption.sampling import flip_pixels
from hopcli.engine.rivals import BASELINES, Learner

AUGMENTED_BASELINES = ("single-layer", "mlp")  # the others are built from the clean patterns
AUGMENTATION_COUNT = 2_000  # noisy copies added to any training set smaller than this
MAX_AUGMENTATION_NOISE = 0.3


def train_baseline(name: str, states: Array, classes: Array) -> Learner:
    """Return the baseline `name`, fitted to (P, N) `states` and their (P,) `classes`.

    A small training set is augmented with noisy copies, as it is for the `robust` rule.
    """
    check_choice("baseline", name, BASELINES)
    limits.check_limit(
        len(np.unique(classes)), limits.MAX_BASELINE_CLASSES, "classes", "omit `baseline`"
    )
    if name in AUGMENTED_BASELINES and len(states) < AUGMENTATION_COUNT:
        rng = RandomStream.TRAINING.create_rng(0)
        source_indices = np.arange(AUGMENTATION_COUNT) % len(states)
        flip_probabilities = MAX_AUGMENTATION_NOISE * rng.random((AUGMENTATION_COUNT, 1))
        noisy_states = flip_pixels(states[source_indices], flip_probabilities, rng)
        states = np.vstack([states, noisy_states])
        classes = np.concatenate([classes, classes[source_indices]])
    return BASELINES[name]().fit(states, classes)
