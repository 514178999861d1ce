"""Measure how far from each stored pattern the network still recovers it."""

import numpy as np

from hopcli.api.batch_result import BatchResult
from hopcli.api.model_base import ModelBase
from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback
from hopcli.engine.dynamics.options import Dynamics

MAX_PROBES = 200  # for one pattern at one distance
PROBES_PER_ROUND = 20
STOPPING_Z_SCORE = 2.5  # standard errors from a rate of one half, at which sampling stops
MAX_BATCH_PIXELS = 2**22


def measure_basin_radii(
    model: ModelBase, dynamics: Dynamics, progress: ProgressCallback | None
) -> Array:
    """Return, by bisection, the (P,) most flips at which `model` recovers half the probes.

    A probe's flips at one distance are a subset of those at the next, so that its outcome is
    nearly monotonic in the distance.
    """
    if dynamics.clamp or (dynamics.temperature and not dynamics.anneal):
        raise HopcliError(
            "basins need probes that can change and converge; leave out `clamp` and `temperature`"
        )
    pattern_count = len(model.patterns)
    size = model.patterns.size
    model.check_stores_bitmaps("`basins`")
    limits.check_limit(
        pattern_count, limits.MAX_BASIN_PATTERNS, "patterns for `basins`", "store fewer"
    )
    rng = RandomStream.CORRUPTION.create_rng(dynamics.seed)
    flip_ranks = rng.permuted(np.tile(np.arange(size, dtype=np.int32), (MAX_PROBES, 1)), axis=1)

    lower_bounds = np.zeros(pattern_count, np.intp)  # inclusive
    upper_bounds = np.full(pattern_count, size + 1)  # exclusive
    chunk_size = max(MAX_BATCH_PIXELS // (PROBES_PER_ROUND * size), 1)
    iteration_count = size.bit_length()
    for iteration in range(1, iteration_count + 1):
        for start in range(0, pattern_count, chunk_size):
            interval_widths = (upper_bounds - lower_bounds)[start : start + chunk_size]
            indices = start + np.flatnonzero(interval_widths > 1)
            if not len(indices):
                continue
            flip_counts = (lower_bounds + upper_bounds)[indices] // 2
            is_inside = _is_inside_basin(model, dynamics, indices, flip_counts, flip_ranks)
            lower_bounds[indices[is_inside]] = flip_counts[is_inside]
            upper_bounds[indices[~is_inside]] = flip_counts[~is_inside]
        if progress:
            progress(iteration, iteration_count)
    return lower_bounds


def _is_inside_basin(
    model: ModelBase, dynamics: Dynamics, indices: Array, flip_counts: Array, flip_ranks: Array
) -> Array:
    """Return whether each pattern in `indices` is recovered from half its probes or more.

    Its probes have `flip_counts` flips each, at the pixels with the lowest of the (MAX_PROBES, N)
    `flip_ranks`.
    """
    margins = np.zeros(len(indices))  # successes minus failures
    undecided = np.arange(len(indices))
    for probe_count in range(PROBES_PER_ROUND, MAX_PROBES + 1, PROBES_PER_ROUND):
        pattern_indices = indices[undecided]
        round_ranks = flip_ranks[probe_count - PROBES_PER_ROUND : probe_count]
        signs = to_bipolar(round_ranks >= flip_counts[undecided, None, None])
        probe_states = model.patterns.states[pattern_indices, None] * signs
        probes = Patterns.from_pixels(probe_states.reshape(-1, *model.shape))
        batch = BatchResult.from_probes(model, probes, dynamics)
        expected_indices = model.targets.first_duplicate_indices[pattern_indices]
        is_recovered = batch.is_recalled & (
            batch.match_indices == expected_indices.repeat(PROBES_PER_ROUND)
        )
        margins[undecided] += to_bipolar(is_recovered).reshape(-1, PROBES_PER_ROUND).sum(axis=1)
        undecided = undecided[np.abs(margins[undecided]) < STOPPING_Z_SCORE * probe_count**0.5]
        if not len(undecided):
            break
    return margins >= 0
