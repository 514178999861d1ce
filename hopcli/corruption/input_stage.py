"""The input stage: compare the explanations of a probe, and undo the most probable one.

A probe may be a corrupted copy of a stored pattern (copies.py) or a deformed one (deformation.py).
Either gives the network its start. It may also be a glyph that was never stored (smoothness.py),
two patterns overlaid, or a pattern's negative; those only lower the confidence.

`probes` are (B, N) int8 arrays of ±1, with 0 for an unknown pixel.
"""

from functools import cached_property

import numpy as np

from hopcli.core import bits
from hopcli.core.arrays import CHUNK_VALUES, FULL_SCALE, Array, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.core.threads import map_in_threads
from hopcli.corruption.copies import CopyEstimator
from hopcli.corruption.estimate import DEFORM, NOISE, CorruptionEstimate
from hopcli.corruption.likelihood import MIN_SHIFTABLE_SIDE, compute_null_scores
from hopcli.corruption.smoothness import SmoothnessModel
lazy from hopcli.corruption.deformation import DeformationEstimator

# The log prior odds of each explanation against a corrupted copy.
DEFORMED_LOG_PRIOR = -1.0
UNSTORED_LOG_PRIOR = -2.5
OVERLAID_LOG_PRIOR = -5.0
INVERTED_LOG_PRIOR = -9.0
# An unstored glyph or an overlay has the label that it most resembles with this probability.
RESEMBLED_LABEL_PROBABILITY = 0.5
# Resampling blurs a probe, which costs accuracy if it was a copy after all. So it is registered
# only if a deformation has this posterior.
REGISTRATION_THRESHOLD = 0.85

# A deformed pattern is a smooth glyph. So deformations, which take a hundred times longer to score
# than the smoothness, are skipped where a copy is this many nats more likely than a smooth glyph.
SCREENING_MARGIN = 4.0
# A probe is in distribution above this log-likelihood ratio of the patterns to the null hypothesis.
# Pure noise exceeds it 1 time in 30.
IN_DISTRIBUTION_THRESHOLD = -1.0
# In smaller patterns, real similarity is indistinguishable from coincidence.
MIN_DISCRIMINABLE_PIXELS = 64


class CorruptionEstimator:
    """A Bayesian estimator of corruption for `patterns`, whose class indices are (P,) `classes`."""

    def __init__(self, patterns: Patterns, classes: Array) -> None:
        self._patterns = patterns
        self._classes = classes
        self._copies = CopyEstimator(patterns, classes)

    def preprocess_probes(self, probes: Array) -> CorruptionEstimate:
        """Run the input stage on `probes`.

        A probe that clearly has only symmetric noise passes through unchanged and is not scored.
        """
        estimate, copy_bounds = self._copies.weight_probes(probes)
        if min(self._patterns.shape) < MIN_SHIFTABLE_SIDE:
            return estimate
        smooth_evidence = self._score_smoothness(probes)
        rows = np.flatnonzero(smooth_evidence + SCREENING_MARGIN > copy_bounds)  # may be deformed
        if len(unscored_rows := rows[np.isnan(estimate.log_evidence[rows])]):
            scored = self._copies.score_rows(probes[unscored_rows], np.arange(len(unscored_rows)))
            estimate.log_evidence[unscored_rows] = scored.log_evidence
            estimate.top_classes[unscored_rows] = scored.top_classes
            estimate.top_posteriors[unscored_rows] = scored.top_posteriors
        self._add_deformations(probes, smooth_evidence, estimate, rows)
        return estimate

    def compare_with_smooth_glyph(self, probes: Array) -> tuple[Array, Array]:
        """Return the (B,) log-likelihood ratios of a corrupted copy to any smooth glyph.

        Also return (B,) whether the likeliest corruption of each of `probes` is noise at most.
        """
        estimate, copy_evidence = self._copies.weight_probes(probes)
        return copy_evidence - self._score_smoothness(probes), estimate.corruption_indices <= NOISE

    def compute_confidences(
        self, probes: Array, classes: Array, estimate: CorruptionEstimate | None
    ) -> Array:
        """Return the (B,) probabilities that `probes` belong to the (B,) `classes`.

        `estimate` is the input stage's result for `probes`, if it has been computed.
        """
        estimate = estimate or self.preprocess_probes(probes)
        remainder = self._copies.score_rows(probes, np.flatnonzero(np.isnan(estimate.log_evidence)))
        posteriors = estimate.get_posteriors(classes) + remainder.get_posteriors(classes)
        if self._patterns.size < MIN_DISCRIMINABLE_PIXELS:
            return posteriors

        def compute_relative_odds(log_evidence: Array, log_prior: float) -> Array:
            return np.exp(np.minimum(log_evidence + log_prior - stored_evidence, 50))

        stored_evidence = np.fmax(estimate.log_evidence, remainder.log_evidence)
        overlaid_evidence = map_chunks(self._bound_overlaid, probes, width=len(self._patterns))
        unstored = compute_relative_odds(self._score_smoothness(probes), UNSTORED_LOG_PRIOR)
        overlaid = compute_relative_odds(overlaid_evidence, OVERLAID_LOG_PRIOR)
        inverted = compute_relative_odds(
            self._copies.bound_log_evidence(-probes), INVERTED_LOG_PRIOR
        )
        odds_if_right = 1 + RESEMBLED_LABEL_PROBABILITY * (unstored + overlaid)
        return posteriors * odds_if_right / (1 + unstored + overlaid + inverted)

    def is_in_distribution(
        self, probes: Array, estimate: CorruptionEstimate | None, likely_patterns: Array
    ) -> Array:
        """Return (B,) whether `probes` are stored, or fit the patterns better than noise does.

        `estimate` is the input stage's result for `probes`, if it has been computed. The (B,)
        `likely_patterns` index the pattern to try first, which is sufficient for most probes.
        """
        size = self._patterns.size
        if size < MIN_DISCRIMINABLE_PIXELS:
            return np.ones(len(probes), bool)

        foreground, known, flip_counts = map_chunks(self._count_pixels, probes, likely_patterns).T
        thresholds = self._null_scores_by_foreground[foreground] + IN_DISTRIBUTION_THRESHOLD
        lower_bounds = self._copies.scores_by_flip_count[flip_counts]
        if len(masked_rows := np.flatnonzero(known < size)):
            null_scores = compute_null_scores(foreground[masked_rows], known[masked_rows])
            thresholds[masked_rows] = null_scores + IN_DISTRIBUTION_THRESHOLD
            lower_bounds[masked_rows] = np.nan

        # Each later test runs only on the probes that the earlier ones did not accept.
        log_evidence = np.full(len(probes), np.nan) if estimate is None else estimate.log_evidence
        accepted = np.fmax(log_evidence, lower_bounds) > thresholds
        accepted[~accepted] = (
            self._copies.bound_log_evidence(probes[~accepted]) > thresholds[~accepted]
        )
        if len(rows := np.flatnonzero(~accepted & np.isnan(log_evidence))):
            accepted[rows] = (
                self._copies.score_rows(probes, rows).log_evidence[rows] > thresholds[rows]
            )
        accepted[~accepted] = self._patterns.find_indices(probes[~accepted]) >= 0
        return accepted

    @cached_property
    def _smoothness(self) -> SmoothnessModel:
        return SmoothnessModel(self._patterns.pixels)

    @cached_property
    def _deformations(self) -> DeformationEstimator:
        return DeformationEstimator(self._patterns.pixels, self._classes)

    @cached_property
    def _null_scores_by_foreground(self) -> Array:
        """The (N + 1,) null-hypothesis scores of a probe in which every pixel is known."""
        size = self._patterns.size
        return compute_null_scores(np.arange(size + 1), np.array([size]))

    def _count_pixels(self, probes: Array, pattern_indices: Array) -> Array:
        """Return (B, 3) counts: foreground, known, and differences from `pattern_indices`."""
        foreground_bits = bits.pack_rows(probes > 0)
        if probes.all():
            known = np.full(len(probes), self._patterns.size)
        else:
            known = bits.count_set_bits(bits.pack_rows(probes != 0))
        pattern_bits = self._patterns.packed_foreground.take(pattern_indices, axis=1)
        flip_counts = bits.count_set_bits(foreground_bits ^ pattern_bits)
        return np.array([bits.count_set_bits(foreground_bits), known, flip_counts]).T

    def _score_smoothness(self, probes: Array) -> Array:
        """Return the (B,) log evidence of `probes` as any glyph in the patterns' style."""
        bitmaps = probes.reshape(-1, *self._patterns.shape)
        return map_chunks(self._smoothness.compute_log_evidence, bitmaps)

    def _add_deformations(
        self, probes: Array, smooth_evidence: Array, estimate: CorruptionEstimate, rows: Array
    ) -> None:
        """Mix deformations into `rows` of `estimate`, and register where they prevail."""
        if not len(rows):
            return
        deformations = self._deformations

        def update_chunk(chunk_rows: Array) -> None:
            bitmaps = probes[chunk_rows].reshape(-1, *self._patterns.shape)
            fit = deformations.fit_probes(bitmaps)
            chunk_evidence = smooth_evidence[chunk_rows]
            deformed_evidence = chunk_evidence + fit.log_ratios + DEFORMED_LOG_PRIOR
            copy_evidence = np.maximum(
                estimate.log_evidence[chunk_rows], chunk_evidence + fit.copy_log_ratios
            )
            log_evidence = np.logaddexp(copy_evidence, deformed_evidence)
            probabilities = np.exp(deformed_evidence - log_evidence)[:, None]
            posteriors = probabilities * fit.class_posteriors
            top_entries = np.arange(len(chunk_rows))[:, None], estimate.top_classes[chunk_rows]
            posteriors[top_entries] += (1 - probabilities) * estimate.top_posteriors[chunk_rows]
            estimate.log_evidence[chunk_rows] = log_evidence
            estimate.set_posteriors(chunk_rows, posteriors)

            is_deformed = (probabilities[:, 0] > REGISTRATION_THRESHOLD) & deformations.is_complete
            deformed_rows = chunk_rows[is_deformed]
            warps = fit.warp_indices[is_deformed], fit.warp_weights[is_deformed]
            registered = deformations.register_probes(bitmaps[is_deformed], *warps)
            estimate.start_levels[deformed_rows] = np.rint(FULL_SCALE * registered)
            estimate.shifts[deformed_rows] = 0
            estimate.deformations[deformed_rows] = deformations.describe_warps(*warps)
            estimate.corruption_indices[deformed_rows] = DEFORM

        chunk_size = max(2 * CHUNK_VALUES // deformations.values_per_probe, 1)
        map_in_threads(update_chunk, np.array_split(rows, -(-len(rows) // chunk_size)))

    def _bound_overlaid(self, probes: Array) -> Array:
        """Return (B,) lower bounds on the log evidence of `probes` as the union of two patterns.

        The first pattern is the nearest, and the second is the one that then adds most.
        """
        patterns = self._patterns
        overlaps = patterns.compute_overlaps(probes)
        nearest = overlaps.argmax(axis=1)
        uncovered = probes * (patterns.states[nearest] < 0)
        # Turning a pattern's foreground on changes the overlap by twice the probe's sum there.
        gains = patterns.compute_overlaps(uncovered).max(axis=1) + uncovered.sum(axis=1)
        best_overlaps = overlaps[np.arange(len(probes)), nearest] + gains
        flip_counts = (patterns.size - best_overlaps).astype(np.intp) // 2
        bounds = self._copies.scores_by_flip_count[flip_counts] - np.log(len(patterns))
        return np.where(probes.all(axis=1), bounds, -np.inf)
