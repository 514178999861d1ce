"""The hypothesis that a probe is a corrupted copy of a stored pattern, in that pattern's frame.

The probe's most likely shift is undone, and each pixel is weighted by its expected log-likelihood
ratio of foreground to background. No pixel changes sign, and no pattern is selected. The same sums,
grouped by label, give the probability of each label.

`probes` are (B, N) int8 arrays of ±1, with 0 for an unknown pixel.
"""

from functools import cached_property

import numpy as np

from hopcli.core.arrays import CHUNK_VALUES, FULL_SCALE, Array, flatten_bitmaps, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.core.threads import map_in_threads
from hopcli.corruption.estimate import FILL, MASK, NOISE, NONE, OCCLUDE, CorruptionEstimate
from hopcli.corruption.hypotheses import HypothesisSearch
from hopcli.corruption.sampling import shift_bitmaps

FULL_WEIGHT_THRESHOLD = 0.85  # a pixel with a larger relative weight gets the full weight
MIN_CHUNK_PROBES = 32


class CopyEstimator:
    """A Bayesian estimator of the corruption of `patterns`, whose class indices are (P,) `classes`.

    `block_kinds` are the blocks that it considers, of OCCLUDE and FILL.
    """

    def __init__(
        self, patterns: Patterns, classes: Array, block_kinds: tuple[int, ...] = (OCCLUDE, FILL)
    ) -> None:
        self._patterns = patterns
        self._classes = classes
        self._search = HypothesisSearch(patterns, block_kinds)
        self.class_count = int(classes.max()) + 1

    def weight_probes(self, probes: Array) -> tuple[CorruptionEstimate, Array]:
        """Return the estimate for `probes`, and (B,) their log evidence or a lower bound on it.

        A probe that clearly has only symmetric noise passes through unchanged and is not scored.
        """
        template_count = len(self._search.log_priors)
        flip_counts = map_chunks(self._search.count_symmetric_flips, probes, width=template_count)
        estimate = self.score_rows(probes, np.flatnonzero(flip_counts < 0))
        estimate.corruption_indices[flip_counts > 0] = NOISE
        bounds = self.scores_by_flip_count[flip_counts]
        return estimate, np.where(flip_counts < 0, estimate.log_evidence, bounds)

    def score_rows(self, probes: Array, rows: Array) -> CorruptionEstimate:
        """Return an estimate for all `probes`, in which only those at `rows` are scored."""
        estimate = CorruptionEstimate.from_probes(probes, self.class_count)
        if len(rows):
            row_width = max(len(self._search.log_priors), self._patterns.size)
            chunk_size = max(CHUNK_VALUES // row_width, MIN_CHUNK_PROBES)
            map_in_threads(
                lambda chunk_rows: self._score_chunk(probes[chunk_rows], estimate, chunk_rows),
                np.array_split(rows, -(-len(rows) // chunk_size)),
            )
        return estimate

    def bound_log_evidence(self, probes: Array) -> Array:
        """Return (B,) fast lower bounds on the log evidence of `probes`.

        A bound assumes symmetric noise on the nearest pattern. It is −inf if a pixel is unknown.
        """

        def compute_max_overlaps(chunk: Array) -> Array:
            return np.ascontiguousarray(self._patterns.compute_overlaps(chunk).T).max(axis=0)

        max_overlaps = map_chunks(compute_max_overlaps, probes, width=len(self._patterns))
        flip_counts = (self._patterns.size - max_overlaps).astype(np.intp) // 2
        bounds = self.scores_by_flip_count[flip_counts]
        return bounds if probes.all() else np.where(probes.all(axis=1), bounds, -np.inf)

    @cached_property
    def scores_by_flip_count(self) -> Array:
        """The (N + 1,) best scores of an unshifted pattern under a symmetric channel."""
        channels = self._search.channels
        flip_counts = np.arange(self._patterns.size + 1.0)
        # A symmetric channel depends only on the distance, so the template may as well be blank.
        zeros = np.zeros_like(flip_counts)
        known = np.full_like(flip_counts, self._patterns.size)
        scores = channels.compute_scores(zeros, zeros, flip_counts, known)
        is_symmetric = channels.log_ratios[0] == channels.log_ratios[1]
        return scores[is_symmetric].max(axis=0) + self._search.log_priors[0]

    def _score_chunk(self, probes: Array, estimate: CorruptionEstimate, chunk_rows: Array) -> None:
        """Marginalize the hypotheses of `probes`, and write them to `chunk_rows` of `estimate`."""
        hypotheses, best_scores, occlusion_maps = self._search.find_hypotheses(probes)
        probe_indices = hypotheses.probe_indices
        probe_count, size = probes.shape

        def sum_per_probe(
            values: Array, bins: Array | int = 0, bin_count: int = 1, rows: Array = probe_indices
        ) -> Array:
            """Return the (B, `bin_count`) sums of `values`, grouped by `rows` and `bins`."""
            flat_indices = (rows * bin_count + bins).ravel()
            sums = np.bincount(flat_indices, values.ravel(), probe_count * bin_count)
            return sums.reshape(probe_count, bin_count)

        likelihoods = np.exp(hypotheses.scores - best_scores[probe_indices])
        totals = sum_per_probe(likelihoods)
        estimate.log_evidence[chunk_rows] = best_scores + np.log(totals[:, 0])
        shift_indices, pattern_indices = np.divmod(hypotheses.template_indices, len(self._patterns))
        class_sums = sum_per_probe(likelihoods, self._classes[pattern_indices], self.class_count)
        estimate.set_posteriors(chunk_rows, class_sums / totals)

        # The remaining sums are conditional on each probe's most likely shift.
        shift_sums = sum_per_probe(likelihoods, shift_indices, len(self._search.shifts))
        best_shift_indices = shift_sums.argmax(axis=1)
        likelihoods *= shift_indices == best_shift_indices[probe_indices]
        foreground_weights, background_weights, *kind_sums = (
            sum_per_probe(likelihoods * values).astype(np.float32)
            for values in hypotheses.expectations
        )
        kinds = np.hstack(kind_sums).argmax(axis=1)
        kinds[(kinds == NONE) & ~probes.all(axis=1)] = MASK

        min_weights = np.minimum(foreground_weights, background_weights)
        max_weights = np.maximum(foreground_weights, background_weights)
        is_asymmetric = min_weights < FULL_WEIGHT_THRESHOLD * max_weights
        may_be_occluded = kind_sums[OCCLUDE] + kind_sums[FILL] > totals / FULL_SCALE
        rows = np.flatnonzero(is_asymmetric | may_be_occluded)
        weight_differences = (foreground_weights - background_weights)[rows]
        pixel_weights = background_weights[rows] + (probes[rows] > 0) * weight_differences
        if len(occlusion_maps):  # an occluded pixel carries no information
            occlusions = np.s_[-len(occlusion_maps) :, None]
            occlusion_weights = (likelihoods * hypotheses.expectations[0])[occlusions]
            occluded_weights = sum_per_probe(
                occlusion_maps * occlusion_weights, np.arange(size), size, probe_indices[occlusions]
            )
            pixel_weights -= occluded_weights[rows]

        states = probes * np.int8(FULL_SCALE)
        states[rows] = probes[rows] * _quantize_weights(pixel_weights)
        corrections = -self._search.shifts[best_shift_indices]
        bitmaps = states.reshape(probe_count, *self._patterns.shape)
        estimate.start_levels[chunk_rows] = flatten_bitmaps(
            shift_bitmaps(bitmaps, corrections, fill=0)
        )
        estimate.shifts[chunk_rows] = corrections
        estimate.corruption_indices[chunk_rows] = kinds


def _quantize_weights(weights: Array) -> Array:
    """Scale each row of `weights` in place to a maximum of FULL_SCALE, and return it as int8."""
    weights *= FULL_SCALE / np.maximum(weights.max(axis=1, keepdims=True, initial=0), 1e-9)
    is_nearly_full = weights > FULL_WEIGHT_THRESHOLD * FULL_SCALE
    np.maximum(weights, is_nearly_full * np.int8(FULL_SCALE), out=weights)
    return np.rint(weights).astype(np.int8)
