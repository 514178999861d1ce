"""The ceiling on the recall rate, which a maximum-likelihood decoder attains."""

import math

import numpy as np

from hopcli.core.arrays import Array, flatten_bitmaps, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.corruption.sampling import (
    Corruption,
    build_block_masks,
    build_shifted_foregrounds,
    count_block_positions,
    list_shifts,
)

MAX_TEMPLATE_PIXELS = 20_000_000  # in all shifted and occluded copies of the patterns together
MIN_PROBABILITY = 1e-300  # replaces 0, so that logarithms stay finite
MIN_LOG_LIKELIHOOD_RATIO = -50
TIE_TOLERANCE = 1e-7


class MaximumLikelihoodDecoder:
    """A decoder that knows the `corruption`, and picks the most likely of the `patterns`.

    It sums over templates: each pattern under every shift and every position of each block.
    If they cannot be enumerated, as under rotation, `is_tractable` is False and it cannot decode.
    With the (P,) `classes` of the patterns, it picks the most likely class instead.
    """

    def __init__(
        self, patterns: Patterns, corruption: Corruption, classes: Array | None = None
    ) -> None:
        levels = corruption.levels
        self._classes = classes
        self._first_duplicates = patterns.first_duplicate_indices  # equal patterns are one answer
        shifts = np.unique(list_shifts(int(levels.get("shift", 0)), patterns.shape), axis=0)
        block_counts = {
            kind: math.prod(count_block_positions(patterns.shape, levels[kind]))
            for kind in ("occlude", "fill")
            if levels.get(kind)
        }
        templates_per_pattern = len(shifts) * math.prod(block_counts.values())
        template_pixels = templates_per_pattern * patterns.pixels.size
        is_discrete = not (levels.get("rotate") or levels.get("scale"))
        self.is_tractable = is_discrete and (
            templates_per_pattern == 1 or template_pixels <= MAX_TEMPLATE_PIXELS
        )
        if self.is_tractable:
            templates = build_shifted_foregrounds(patterns.pixels, shifts)
            for kind, count in block_counts.items():
                blocks = build_block_masks(patterns.shape, levels[kind], np.arange(count))
                templates = np.where(blocks[:, None], kind == "fill", templates).reshape(
                    -1, *patterns.shape
                )
            self._templates = templates.reshape(-1, patterns.size).astype(np.float32)

        flip_probability = levels.get("noise", levels.get("flips", 0) / patterns.size)
        keep_probability = (
            1 - flip_probability - levels.get("erase", 0) * (1 - 2 * flip_probability)
        )
        # Rows are the observed pixel and columns the template's: foreground, then background.
        probabilities = [
            [keep_probability, flip_probability],
            [1 - keep_probability, 1 - flip_probability],
        ]
        log_probabilities = np.log(np.maximum(probabilities, MIN_PROBABILITY))
        self._hit_weight, self._miss_weight = log_probabilities[:, 0] - log_probabilities[:, 1]

    def count_correct(self, probes: Array, source_indices: Array) -> float:
        """Return the expected number of `probes` decoded correctly, with ties broken at random.

        `probes` is (B, rows, columns), and `source_indices` (B,) gives the pattern of each.
        """

        def compute_success_probabilities(states: Array, indices: Array) -> Array:
            likelihoods = self._compute_likelihoods(states)
            if self._classes is None:
                is_source = self._first_duplicates[:, None] == self._first_duplicates[indices]
            else:
                class_likelihoods = np.zeros((self._classes.max() + 1, len(states)))
                np.add.at(class_likelihoods, self._classes, likelihoods)
                likelihoods = class_likelihoods
                is_source = np.arange(len(likelihoods))[:, None] == self._classes[indices]
            is_best = likelihoods >= likelihoods.max(axis=0) * (1 - TIE_TOLERANCE)
            return (is_best & is_source).sum(axis=0) / is_best.sum(axis=0)

        probabilities = map_chunks(
            compute_success_probabilities,
            flatten_bitmaps(probes),
            source_indices,
            width=len(self._templates),
        )
        return float(probabilities.sum())

    def _compute_likelihoods(self, states: Array) -> Array:
        """Return the (P, B) unnormalized likelihood of each pattern for the (B, N) `states`."""
        hits = self._templates @ (states > 0).T.astype(np.float32)
        misses = self._templates @ (states < 0).T.astype(np.float32)
        scores = hits * self._hit_weight + misses * self._miss_weight
        ratios = np.exp((scores - scores.max(axis=0)).clip(MIN_LOG_LIKELIHOOD_RATIO))
        return ratios.reshape(-1, len(self._first_duplicates), len(states)).sum(axis=0)
