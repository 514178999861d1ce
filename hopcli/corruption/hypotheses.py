"""Find and score the plausible hypotheses for a probe: each is a template and its corruption.

A template is a stored pattern under a shift. Scoring every template under every occluding block
would be hundreds of times slower, and nearly all of them score too far below the best to matter.

Array shapes use B probes of N pixels, P patterns, J templates and K hypotheses.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hopcli.core.arrays import CHUNK_VALUES, Array, flatten_bitmaps
from hopcli.core.patterns import Patterns
from hopcli.corruption.estimate import FILL, OCCLUDE
from hopcli.corruption.likelihood import (
    BLOCK_CHANNELS,
    KIND_COUNT,
    ChannelSet,
    OcclusionBlocks,
    build_channel_set,
    build_shift_priors,
    is_small_network,
    quantize_likelihoods,
)
from hopcli.corruption.sampling import build_shifted_foregrounds

PRUNING_MARGIN = 7.0  # in nats: a hypothesis that is further below the best is not scored
MAX_TEMPLATES = 512  # scored per probe
MAX_OCCLUDED_TEMPLATES = 48  # scored per probe under blocks, for shifted and unshifted separately
MAX_ADDED_FRACTION = 0.1  # of the pixels: a probe with more added foreground is not an occlusion
MAX_MISSED_FRACTION = 0.1  # of the foreground: a probe that misses more is not a fill
# In `count_symmetric_flips`, a missed foreground pixel costs this and a kept one earns the rest.
MISS_PENALTY = 0.375
LOG_RATIO_SCALE = 32  # log-likelihood ratios are rounded to multiples of its reciprocal


class Hypotheses(NamedTuple):
    """K scored hypotheses, each of which pairs a probe with a template."""

    probe_indices: Array  # (K,)
    template_indices: Array  # (K,)
    scores: Array  # (K,): log prior plus log likelihood
    # (2 + KIND_COUNT, K): the expected weights of a foreground pixel and of a background pixel,
    # followed by the posterior of each kind of corruption.
    expectations: Array


class PixelCounts(NamedTuple):
    """Pixel counts for B probes and J templates. They include only a probe's known pixels."""

    kept: Array  # (B, J): foreground in both the probe and the template
    template_foreground: Array  # (B, J), or (1, J) if every pixel is known
    probe_foreground: Array  # (B,)
    known: Array  # (B,)

    def select_pairs(
        self, probe_indices: Array, template_indices: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Return the four (K,) counts for the pairs of `probe_indices` and `template_indices`."""
        rows = probe_indices if len(self.template_foreground) > 1 else 0
        return (
            self.kept[probe_indices, template_indices],
            self.template_foreground[rows, template_indices],
            self.probe_foreground[probe_indices],
            self.known[probe_indices],
        )


class HypothesisSearch:
    """A pruned search over the shifts and corruptions of `patterns`.

    `block_kinds` are the blocks that it considers, of OCCLUDE and FILL.

    Attributes:
        channels: The noise channels that apply without an occluding block.
        shifts: The (S, 2) shifts, of which the first is zero.
        log_priors: The (J,) log prior of each template, where J = S·P.
    """

    def __init__(self, patterns: Patterns, block_kinds: tuple[int, ...]) -> None:
        self._patterns = patterns
        self._block_channels = {
            kind: ChannelSet(BLOCK_CHANNELS[kind], patterns.size)
            for kind in block_kinds
            if not is_small_network(patterns.shape)
        }
        self.channels = build_channel_set(patterns.shape)
        self.shifts, shift_log_priors = build_shift_priors(patterns.shape, len(patterns))
        self.log_priors = shift_log_priors.repeat(len(patterns)) - np.log(len(patterns))

    @cached_property
    def templates(self) -> Array:
        """The (J, N) 0/1 foreground of all patterns under the first shift, then the second, etc."""
        return flatten_bitmaps(
            build_shifted_foregrounds(self._patterns.pixels, self.shifts)
        ).astype(np.float32)

    def count_symmetric_flips(self, probes: Array) -> Array:
        """Return the (B,) Hamming distances from the (B, N) `probes` to their nearest patterns.

        The result is −1 for a probe whose corruption may be more than symmetric noise. Such noise
        misses and adds foreground in proportion, and neither a shifted pattern nor one with more
        foreground fits much better.
        """
        pattern_count = len(self._patterns)
        size = self._patterns.size
        pattern_foreground = self._template_foreground.T[:pattern_count]
        penalized = (probes > 0) - np.float32(MISS_PENALTY)
        kept = self.templates[:pattern_count] @ penalized.T + MISS_PENALTY * pattern_foreground
        probe_foreground = penalized @ np.ones(size, np.float32) + MISS_PENALTY * size

        nearest_indices = (2 * kept - pattern_foreground).argmax(axis=0)
        nearest_kept = kept[nearest_indices, np.arange(len(probes))]
        nearest_foreground = pattern_foreground[nearest_indices, 0]
        missed = nearest_foreground - nearest_kept
        added = probe_foreground - nearest_kept
        distances = missed + added

        # Under symmetric noise, `missed` is approximately hypergeometric.
        expected_missed = distances * nearest_foreground / size
        variance = expected_missed * (1 - nearest_foreground / size) * (1 - distances / size)
        is_symmetric = (missed - expected_missed) ** 2 <= 6 * variance
        # Exclude a possible occlusion, and a possible erasure of a pattern with more foreground.
        is_symmetric &= (added >= 0.8 * MAX_ADDED_FRACTION * size) | (
            missed <= expected_missed + 0.5
        )
        is_symmetric &= added <= 2 * (probe_foreground - kept.max(axis=0))
        if not probes.all():
            is_symmetric &= probes.all(axis=1)

        rows = np.flatnonzero(is_symmetric)
        shifted_scores = self.templates[pattern_count:] @ penalized.take(rows, axis=0).T
        nearest_scores = (nearest_kept - MISS_PENALTY * nearest_foreground)[rows]
        rows = rows[shifted_scores.max(axis=0, initial=-np.inf) <= nearest_scores + 0.75]
        flip_counts = np.full(len(probes), -1)
        flip_counts[rows] = distances[rows]
        return flip_counts

    def find_hypotheses(self, probes: Array) -> tuple[Hypotheses, Array, Array]:
        """Score the plausible hypotheses for the (B, N) `probes`.

        Return the hypotheses, the (B,) best score of each probe, and a (C, N) array. The last C
        hypotheses are occlusions, and that array holds the probability that each pixel is occluded.
        """
        counts = self._count_pixels(probes)
        unoccluded = self._score_unoccluded(counts)
        best_scores = np.full(len(probes), -np.inf)
        np.maximum.at(best_scores, unoccluded.probe_indices, unoccluded.scores)

        batches = [unoccluded]
        occlusion_maps = [np.empty((0, self._patterns.size), np.float32)]
        for kind, pairs in self._iter_block_candidates(counts):
            for batch, maps in self._score_blocks(kind, probes, counts, *pairs, best_scores.copy()):
                batches.append(batch)
                occlusion_maps.append(maps)
                np.maximum.at(best_scores, batch.probe_indices, batch.scores)
        fields = (np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True))
        return Hypotheses(*fields), best_scores, np.concatenate(occlusion_maps)

    @cached_property
    def _template_foreground(self) -> Array:
        """The (1, J) number of foreground pixels in each template."""
        return self.templates.sum(axis=1)[None]

    @cached_property
    def _blocks(self) -> OcclusionBlocks:
        return OcclusionBlocks(self._patterns.shape)

    def _count_pixels(self, probes: Array) -> PixelCounts:
        """Count the foreground and the known pixels of `probes` against every template."""
        size = self._patterns.size
        ones = np.ones(size, np.float32)
        foreground_mask = (probes > 0).astype(np.float32)
        if probes.all():
            known = np.full(len(probes), size, np.float32)
            template_foreground = self._template_foreground
        else:
            known_mask = (probes != 0).astype(np.float32)
            known = known_mask @ ones
            template_foreground = known_mask @ self.templates.T
        kept = foreground_mask @ self.templates.T
        return PixelCounts(kept, template_foreground, foreground_mask @ ones, known)

    def _score_unoccluded(self, counts: PixelCounts) -> Hypotheses:
        """Score the well-correlated pairs in `counts`, summed over the noise channels."""
        probe_indices, template_indices = self._select_correlated_pairs(counts)
        pair_counts = counts.select_pairs(probe_indices, template_indices)
        likelihoods, log_scales = quantize_likelihoods(self.channels.compute_scores(*pair_counts))
        pixel_weights = np.rint(LOG_RATIO_SCALE * self.channels.log_ratios) / LOG_RATIO_SCALE
        kind_indicators = self.channels.kinds == np.arange(KIND_COUNT)[:, None]
        sums = np.vstack([pixel_weights, kind_indicators], dtype=likelihoods.dtype) @ likelihoods
        totals = sums[2:].sum(axis=0)
        scores = log_scales + np.log(totals) + self.log_priors[template_indices]
        return Hypotheses(probe_indices, template_indices, scores, sums / totals)

    def _select_correlated_pairs(self, counts: PixelCounts) -> tuple[Array, Array]:
        """Return the probe and template indices of the pairs in `counts` that are worth scoring.

        A correlation r corresponds to about −½ N log(1 − r²) nats, which converts PRUNING_MARGIN
        to a threshold on r. Arrays with two columns cover unshifted, then shifted templates.
        """
        pattern_count = len(self._patterns)
        known = np.maximum(counts.known, 1)[:, None]
        probe_foreground = counts.probe_foreground[:, None]
        densities = counts.template_foreground / known[: len(counts.template_foreground)]
        # This (B, J) array is updated in place until it holds r times the probe's norm.
        projections = probe_foreground * densities
        np.subtract(counts.kept, projections, out=projections)
        projections /= np.sqrt(counts.template_foreground * (1 - densities) + 0.25)
        probe_norms = np.sqrt(probe_foreground * (1 - probe_foreground / known) + 0.25)

        unshifted = projections[:, :pattern_count]
        shifted = projections[:, pattern_count:]
        maxima = np.column_stack(
            [group.max(axis=1, initial=-np.inf) for group in (unshifted, shifted)]
        )
        shift_penalty = self.log_priors[0] - self.log_priors[pattern_count:].max(initial=-99)
        penalties = np.array([0, shift_penalty])
        residuals = (1 - (maxima.clip(0) / probe_norms) ** 2) * np.exp(2 * penalties / known)
        margin_factors = np.exp(2 * (PRUNING_MARGIN - penalties) / known)
        min_r_squared = 1 - residuals.min(axis=1, keepdims=True) * margin_factors
        min_correlations = np.sign(min_r_squared) * np.sqrt(np.abs(min_r_squared))
        thresholds = (min_correlations * probe_norms).astype(np.float32)
        if projections.shape[1] > MAX_TEMPLATES:
            cutoffs = np.partition(projections, -MAX_TEMPLATES)[:, -MAX_TEMPLATES, None]
            thresholds = np.maximum(thresholds, cutoffs)

        is_selected = projections >= thresholds[:, 1:]
        is_selected[:, :pattern_count] = unshifted >= thresholds[:, :1]
        return np.divmod(np.flatnonzero(is_selected), projections.shape[1])

    def _iter_block_candidates(
        self, counts: PixelCounts
    ) -> Iterator[tuple[int, tuple[Array, Array]]]:
        """Yield each kind of block with the probe and template indices that it may explain.

        A kind comes twice: with the unshifted templates, and then with the shifted ones.
        """
        for kind in self._block_channels:
            find_pairs = _find_occluded_pairs if kind == OCCLUDE else _find_filled_pairs
            probe_indices, template_indices = find_pairs(counts)
            is_unshifted = template_indices < len(self._patterns)
            for is_selected in is_unshifted, ~is_unshifted:
                yield kind, (probe_indices[is_selected], template_indices[is_selected])

    def _score_blocks(
        self,
        kind: int,
        probes: Array,
        counts: PixelCounts,
        probe_indices: Array,
        template_indices: Array,
        best_scores: Array,
    ) -> Iterator[tuple[Hypotheses, Array]]:
        """Score pairs of `probe_indices` and `template_indices`, summed over blocks of `kind`.

        Pairs that cannot exceed the (B,) `best_scores` are skipped. Each batch of hypotheses is
        yielded with the (K, N) probability that each pixel is occluded.
        """
        channels = self._block_channels[kind]
        pair_counts = counts.select_pairs(probe_indices, template_indices)
        kept, template_foreground, probe_foreground, _ = pair_counts
        # An occlusion explains missed foreground, and a fill explains added foreground.
        explicable = (probe_foreground if kind == FILL else template_foreground) - kept
        base_scores = channels.compute_scores(*pair_counts) + self.log_priors[template_indices]
        gains = channels.log_ratios[0][:, None]  # per pixel that a block explains
        upper_bounds = (base_scores + gains * explicable).max(axis=0)
        candidates = np.flatnonzero(upper_bounds > best_scores[probe_indices])
        candidates = _limit_candidates(candidates, probe_indices, upper_bounds, template_foreground)

        batch_size = max(CHUNK_VALUES // 2 // max(self._blocks.count, probes.shape[1]), 1)
        for start in range(0, len(candidates), batch_size):
            pairs = candidates[start : start + batch_size]
            # A block gains by each pixel that it changes to match the probe, and loses by others.
            changes = (kind == FILL) - self.templates[template_indices[pairs]]
            block_scores = self._blocks.sum_per_block((changes * probes[probe_indices[pairs]]).T)
            max_scores = base_scores[:, pairs] + gains * block_scores.max(axis=0)
            viable = np.flatnonzero(max_scores.max(axis=0) > best_scores[probe_indices[pairs]])
            if not len(viable):
                continue
            pairs = pairs[viable]
            channel_indices = max_scores.argmax(axis=0)[viable]
            pair_gains = gains[channel_indices, 0]

            block_scores = block_scores.take(viable, axis=1)
            block_scores *= pair_gains
            block_scores += self._blocks.log_priors
            likelihoods, log_scales = quantize_likelihoods(block_scores)
            totals = likelihoods.sum(axis=0)
            scores = base_scores[channel_indices, pairs] + log_scales + np.log(totals)

            expectations = np.zeros((2 + KIND_COUNT, len(pairs)), np.float32)
            expectations[:2] = pair_gains
            expectations[2 + kind] = 1
            batch = Hypotheses(probe_indices[pairs], template_indices[pairs], scores, expectations)
            yield batch, (self._blocks.sum_per_pixel(likelihoods) / totals).T


def _find_occluded_pairs(counts: PixelCounts) -> tuple[Array, Array]:
    """Return the indices of the pairs in `counts` with little foreground added and more missed."""
    min_added = counts.probe_foreground - counts.kept.max(axis=1)
    rows = np.flatnonzero(min_added <= MAX_ADDED_FRACTION * counts.known)
    min_kept = counts.probe_foreground - 2 * min_added - 2
    is_close = counts.kept[rows] >= min_kept[rows, None]
    row_indices, template_indices = np.divmod(np.flatnonzero(is_close), is_close.shape[1])
    probe_indices = rows[row_indices]
    _, template_foreground, probe_foreground, _ = counts.select_pairs(
        probe_indices, template_indices
    )
    has_net_loss = template_foreground > probe_foreground
    return probe_indices[has_net_loss], template_indices[has_net_loss]


def _find_filled_pairs(counts: PixelCounts) -> tuple[Array, Array]:
    """Return the indices of the pairs in `counts` with little foreground missed and more added."""
    is_close = counts.kept >= (1 - MAX_MISSED_FRACTION) * counts.template_foreground
    probe_indices, template_indices = np.divmod(np.flatnonzero(is_close), is_close.shape[1])
    _, template_foreground, probe_foreground, _ = counts.select_pairs(
        probe_indices, template_indices
    )
    has_net_gain = probe_foreground > template_foreground
    return probe_indices[has_net_gain], template_indices[has_net_gain]


def _limit_candidates(
    candidates: Array, probe_indices: Array, upper_bounds: Array, template_foreground: Array
) -> Array:
    """Keep at most MAX_OCCLUDED_TEMPLATES `candidates` per probe, by highest `upper_bounds`.

    `candidates` index the other three arrays. Ties go to the smaller `template_foreground`.
    """
    if np.bincount(probe_indices[candidates]).max(initial=0) <= MAX_OCCLUDED_TEMPLATES:
        return candidates
    keys = template_foreground[candidates], -upper_bounds[candidates], probe_indices[candidates]
    ranked = candidates[np.lexsort(keys)]
    ranked_probes = probe_indices[ranked]
    ranks = np.arange(len(ranked)) - np.searchsorted(ranked_probes, ranked_probes)
    return np.sort(ranked[ranks < MAX_OCCLUDED_TEMPLATES])
