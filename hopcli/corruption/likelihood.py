"""The corruption model of the input stage: its priors, and the likelihood of a probe under it.

A pattern may be shifted, then have a block occluded or filled, and then pass through a binary
noise channel. The channel's likelihood depends on four pixel counts: foreground kept, foreground
missed, foreground added and background kept.

Every term that a matrix product sums is an integer multiple of a power of two. The sums are
therefore exact, and no result depends on its batch.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from hopcli.core.arrays import Array, Shape, flatten_bitmaps
from hopcli.corruption.estimate import ERASE, FILL, NOISE, NONE, OCCLUDE
from hopcli.corruption.sampling import DIRECTIONS, build_interval_masks

KIND_COUNT = FILL + 1  # the kinds of corruption that a hypothesis can have
NEGLIGIBLE_PROBABILITY = 1e-6


class Channel(NamedTuple):
    """A binary noise channel, with the kind of corruption that it represents and its prior."""

    kind: int
    prior: float
    miss_rate: float  # the probability that foreground becomes background
    add_rate: float  # the probability that background becomes foreground


DEFAULT_CHANNELS = (
    Channel(NONE, 0.12, NEGLIGIBLE_PROBABILITY, NEGLIGIBLE_PROBABILITY),
    *(Channel(NOISE, 0.095, rate, rate) for rate in (0.01, 0.05, 0.1, 0.2, 0.3)),
    Channel(NOISE, 0.025, 0.4, 0.4),
    *(Channel(ERASE, 0.035, rate, 0.004) for rate in (0.15, 0.3, 0.5, 0.7, 0.85)),
    *(Channel(ERASE, 0.004, rate, 0.08) for rate in (0.35, 0.6)),
    *(Channel(NOISE, 0.004, 0.01, rate) for rate in (0.2, 0.5)),  # speckle noise
)
SMALL_NETWORK_CHANNELS = (
    Channel(NONE, 0.2, NEGLIGIBLE_PROBABILITY, NEGLIGIBLE_PROBABILITY),
    Channel(NOISE, 0.8, 0.02, 0.02),
)
BLOCK_CHANNELS = frozendict(
    {
        kind: tuple(Channel(kind, prior, rate, rate) for rate in (0.004, 0.06))
        for kind, prior in ((OCCLUDE, 0.09), (FILL, 0.02))
    }
)

BLOCK_SIDE_FRACTIONS = (0.4, 0.5, 0.6, 0.7, 0.8, 1.0)  # of the bitmap's side
MAX_BLOCK_AREA_FRACTION = 0.72
BLOCK_POSITIONS_PER_SIDE = 20  # approximately

SHIFT_PRIOR = 0.2  # of all nonzero shifts together
SHIFT_PRIOR_DECAY = 0.05  # the ratio of a shift's prior to that of a shift one pixel shorter
MIN_SHIFTABLE_SIDE = 5  # a narrower bitmap is treated as a vector, which does not shift
MAX_TEMPLATE_PIXELS = 2**24  # in all shifted patterns together

LOG_PROBABILITY_SCALE = 1_024  # log probabilities are rounded to multiples of its reciprocal
MAX_FLOAT32_PIXELS = 1_024  # for larger bitmaps, float32 sums of them are not exact
MAX_QUANTIZED_LIKELIHOOD = 2.0**11


class ChannelSet:
    """C noise `channels` that are scored together, for bitmaps of `pixel_count` pixels.

    Attributes:
        kinds: The (C,) kind of corruption of each channel.
        log_ratios: The (2, C) absolute log-likelihood ratios of an observed foreground pixel and
            of an observed background pixel.
    """

    def __init__(self, channels: Sequence[Channel], pixel_count: int) -> None:
        kinds, priors, miss_rates, add_rates = np.array(channels).T
        self.kinds = kinds.astype(np.intp)
        log_terms = np.log([1 - miss_rates, miss_rates, add_rates, 1 - add_rates, priors]).T
        rounded_terms = np.rint(log_terms * LOG_PROBABILITY_SCALE) / LOG_PROBABILITY_SCALE
        dtype = np.float32 if pixel_count <= MAX_FLOAT32_PIXELS else np.float64
        self._log_terms = rounded_terms.astype(dtype)
        self.log_ratios = np.abs(self._log_terms[:, :2] - self._log_terms[:, 2:4]).T

    def compute_scores(
        self, kept: Array, template_foreground: Array, probe_foreground: Array, known: Array
    ) -> Array:
        """Return the (C, K) log prior plus log likelihood of K probe-template pairs.

        The arguments are (K,) pixel counts. Of the `known` pixels, `template_foreground` are
        foreground in the template, `probe_foreground` in the probe, and `kept` in both.
        """
        missed = template_foreground - kept
        added = probe_foreground - kept
        background_kept = known - template_foreground - added
        prior_weight = np.ones_like(kept)
        return self._log_terms @ np.array([kept, missed, added, background_kept, prior_weight])


def is_small_network(shape: Shape) -> bool:
    """Return whether `shape`, as in a textbook exercise, has no strokes to erase or occlude."""
    return math.prod(shape) <= (32 if 1 in shape else 12)


def build_channel_set(shape: Shape) -> ChannelSet:
    """Return the channels that apply to a bitmap of `shape` without an occluding block."""
    pixel_count = math.prod(shape)
    if is_small_network(shape):
        return ChannelSet(SMALL_NETWORK_CHANNELS, pixel_count)
    # A larger bitmap can be distinguished from random pixels at noise rates nearer to 50%.
    high_rates = [0.5 - 0.1 / 2**power for power in range(1, 6) if pixel_count >= 100 * 4**power]
    high_noise_channels = [Channel(NOISE, 0.025, rate, rate) for rate in high_rates]
    return ChannelSet([*DEFAULT_CHANNELS, *high_noise_channels], pixel_count)


def build_shift_priors(shape: Shape, pattern_count: int) -> tuple[Array, Array]:
    """Return the (S, 2) shifts to consider, the zero shift first, and their (S,) log priors.

    `pattern_count` patterns of `shape` under every shift must fit in MAX_TEMPLATE_PIXELS.
    """
    max_shift_count = MAX_TEMPLATE_PIXELS / (pattern_count * math.prod(shape))
    radius_limit = int((math.sqrt(max_shift_count) - 1) / 2)
    short_side = min(shape)
    radius = 0
    if short_side >= MIN_SHIFTABLE_SIDE:
        radius = min(max(short_side // 8, 2), 5, radius_limit)

    shifts = np.array(sorted(product(range(-radius, radius + 1), repeat=2), key=any))
    if 0 < radius < min(radius_limit, short_side // 3):
        shifts = np.vstack([shifts, (radius + 1) * DIRECTIONS])

    distances = np.abs(shifts[1:]).max(axis=1, initial=0)
    weights = SHIFT_PRIOR_DECAY ** (distances * 2 / max(radius, 2))
    shifted_priors = SHIFT_PRIOR * weights / (weights.sum() or 1)
    unshifted_prior = 1 - SHIFT_PRIOR if radius else 1
    return shifts, np.log([unshifted_prior, *shifted_priors])


class OcclusionBlocks:
    """The blocks that may occlude a bitmap of `shape`: each row interval by each column interval.

    Attributes:
        count: The number of blocks.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._row_masks, row_priors = _build_intervals(shape[0])
        self._column_masks, column_priors = _build_intervals(shape[1])
        area_fractions = np.outer(self._row_masks.mean(axis=1), self._column_masks.mean(axis=1))
        penalties = np.where(area_fractions > MAX_BLOCK_AREA_FRACTION, NEGLIGIBLE_PROBABILITY, 1)
        self._priors = np.outer(row_priors, column_priors) * penalties
        self._priors /= self._priors.sum()
        self.count = area_fractions.size

    @cached_property
    def log_priors(self) -> Array:
        """The (count, 1) log prior of each block."""
        return np.log(self._priors).astype(np.float32).reshape(-1, 1)

    def sum_per_block(self, pixel_values: Array) -> Array:
        """Return the (count, K) sums of the (N, K) `pixel_values` inside each block."""
        rows, columns = self._shape
        row_sums = self._row_masks @ pixel_values.reshape(rows, -1)
        block_sums = self._column_masks @ row_sums.reshape(len(row_sums), columns, -1)
        return block_sums.reshape(self.count, -1)

    def sum_per_pixel(self, block_weights: Array) -> Array:
        """Return the (N, K) sums of (count, K) `block_weights` over the blocks at each pixel."""
        weight_grid = block_weights.reshape(len(self._row_masks), len(self._column_masks), -1)
        column_sums = self._column_masks.T @ weight_grid
        pixel_sums = self._row_masks.T @ flatten_bitmaps(column_sums)
        return pixel_sums.reshape(math.prod(self._shape), -1)


def quantize_likelihoods(scores: Array) -> tuple[Array, Array]:
    """Overwrite the (M, K) `scores` with exp(scores), scaled by column and rounded to integers.

    Return that array, in which each column's maximum is MAX_QUANTIZED_LIKELIHOOD, and the (K,)
    logarithms of the columns' scales.
    """
    log_scales = scores.max(axis=0) - scores.dtype.type(math.log(MAX_QUANTIZED_LIKELIHOOD))
    scores -= log_scales
    np.maximum(scores, -1, out=scores)  # exp(−1) already rounds to 0
    np.exp(scores, out=scores)
    return np.rint(scores, out=scores), log_scales


def compute_null_scores(foreground: Array, known: Array) -> Array:
    """Return the log probability of probes with `foreground` of `known` pixels, given no pattern.

    The null hypothesis is uniform noise or, rarely, noise of any density. The score is infinite
    for a blank or a solid probe, so that no pattern explains one.
    """
    counts = np.arange(known.max(initial=0))
    # The log rising factorials of 1/2 and 1 give the marginal likelihood under Jeffreys's prior.
    log_rising_half = np.append(0, np.log(counts + 0.5).cumsum())
    log_factorial = np.append(0, np.log(counts + 1).cumsum())
    background = known - foreground
    any_density = log_rising_half[foreground] + log_rising_half[background] - log_factorial[known]
    scores = np.logaddexp(math.log(0.97) - known * math.log(2), math.log(0.03) + any_density)
    return np.where((foreground == 0) | (background == 0), np.inf, scores)


def _build_intervals(side: int) -> tuple[Array, Array]:
    """Return (M, `side`) interval masks, and (M,) priors that make all lengths equally likely."""
    masks = []
    priors = []
    for length in {max(round(fraction * side), 1) for fraction in BLOCK_SIDE_FRACTIONS}:
        position_limit = 1 + round(BLOCK_POSITIONS_PER_SIDE * (1 - length / side))
        position_count = min(side - length + 1, position_limit)
        starts = np.linspace(0, side - length, position_count).round()
        masks.append(build_interval_masks(side, starts, length))
        priors += [1 / position_count] * position_count
    return np.concatenate(masks, dtype=np.float32), np.array(priors)
