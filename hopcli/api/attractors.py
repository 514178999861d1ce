"""Find the attractors of a network by running it from every state, or from a random sample."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from math import comb

import numpy as np

from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, map_chunks, to_bipolar
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record, Result
from hopcli.engine.dynamics.options import RANDOM_ORDER_UPDATES, Dynamics
from hopcli.engine.networks.base import Network
from hopcli.engine.run import RunResult, run_network
lazy from hopcli.core import notebook

MAX_MIXTURE_PIXELS = 30_000_000  # in the list of all mixtures of 3 patterns, or of 5
MAX_STORED_STARTS = 100  # stored patterns that are added to a random sample
STATE_DECIMALS = 3  # graded states that agree to this precision are one attractor


class AttractorResult(Result):
    """A record of `attractors`, `exhaustive`, `starts`, `unsettled`, `update` and `ties`."""

    @property
    def rows(self) -> list[Record]:
        """The attractors, with the largest basin first."""
        return self.attractors

    def __repr__(self) -> str:
        return (
            f"<{len(self.rows):,} attractors from {self.starts:,} starts, {self['update']} update>"
        )

    def _repr_html_(self) -> str:
        tiles = (
            (
                f"{row.kind} {row.label or ''}\n{row.basin / self.starts:.1%}",
                np.atleast_2d(row.state),
            )
            for row in self.rows
        )
        return notebook.render_titled(self, notebook.render_gallery(tiles, len(self.rows)))


def enumerate_states(size: int) -> Array:
    """Return all (2^N, N) states of `size` neurons in binary order, the first neuron highest."""
    limits.check_limit(
        size, limits.MAX_ENUMERATED_NEURONS, "neurons", "list a smaller network's states"
    )
    code_bytes = np.arange(2**size, dtype=">u4").view(np.uint8).reshape(-1, 4)
    return to_bipolar(np.unpackbits(code_bytes, axis=1)[:, -size:])


def find_attractors(
    network: Network, patterns: Patterns, dynamics: Dynamics, sample_count: int
) -> AttractorResult:
    """Find the attractors of `network` under `dynamics`, and classify them by `patterns`.

    A network with too many states to enumerate runs from `sample_count` random states.
    """
    if dynamics.temperature:
        raise HopcliError("stochastic neurons have no attractors; leave out `temperature`")
    if dynamics.clamp:
        raise HopcliError("attractors are found with every neuron free; leave out `clamp`")
    is_exhaustive = network.size <= limits.MAX_ENUMERATED_NEURONS
    # Each start counts toward its attractor's basin with its weight.
    if not is_exhaustive:
        starts, start_weights = _sample_starts(patterns, network.size, sample_count, dynamics.seed)
    elif (
        dynamics.update in RANDOM_ORDER_UPDATES or network.resolve_dynamics(dynamics).neuron.graded
    ):
        starts = enumerate_states(network.size)
        start_weights = np.ones(len(starts), np.intp)
    else:
        starts, start_weights = _collapse_basins(network, dynamics)
        dynamics = replace(dynamics, max_steps=limits.MAX_STEPS)

    network_run = run_network(network, starts, dynamics)
    attractors = sorted(
        _iter_attractors(network, network_run, patterns, start_weights),
        key=lambda attractor: (-attractor.basin, attractor.energy),
    )
    start_count = int(start_weights.sum())
    return AttractorResult(
        update=dynamics.update,
        ties=dynamics.ties,
        attractors=attractors,
        exhaustive=is_exhaustive,
        starts=start_count,
        unsettled=start_count - sum(attractor.basin for attractor in attractors),
    )


def _sample_starts(
    patterns: Patterns, size: int, sample_count: int, seed: int
) -> tuple[Array, Array]:
    """Return `sample_count` random states of `size` neurons and the `patterns`, with weights.

    The patterns have weight 0. They are included so that one with a small basin is still listed.
    """
    limits.check_patterns(sample_count, size)
    rng = RandomStream.SAMPLES.create_rng(seed)
    random_bits = rng.integers(2, size=(sample_count, size), dtype=np.int8)
    starts = np.vstack([to_bipolar(random_bits), patterns.states[:MAX_STORED_STARTS]])
    return starts, (np.arange(len(starts)) < sample_count).astype(np.intp)


def _collapse_basins(network: Network, dynamics: Dynamics) -> tuple[Array, Array]:
    """Return one state of each attractor and its basin size, from one step of every state.

    Composing the successor map with itself N times takes 2^N steps, which is enough to reach any
    cycle and to go all the way around it.
    """
    size = network.size
    states = enumerate_states(size)
    next_states = run_network(network, states, replace(dynamics, max_steps=1)).states
    bit_values = 1 << np.arange(size)[::-1]
    successors = map_chunks(lambda chunk: (chunk > 0) @ bit_values, next_states)
    lowest_codes = np.arange(len(states))  # the lowest state on the path from each state
    for _ in range(size):
        lowest_codes = np.minimum(lowest_codes, lowest_codes[successors])
        successors = successors[successors]
    attractor_codes, basin_sizes = np.unique(lowest_codes[successors], return_counts=True)
    return states[attractor_codes], basin_sizes


def _iter_attractors(
    network: Network, network_run: RunResult, patterns: Patterns, start_weights: Array
) -> Iterator[Record]:
    """Yield a record for each distinct fixed point or cycle that `network_run` reached."""
    keys = _identify_attractors(network, network_run)
    basin_sizes: Counter[bytes] = Counter()
    for probe_index, key in keys.items():
        basin_sizes[key] += int(start_weights[probe_index])
    representatives = list({key: probe_index for probe_index, key in keys.items()}.values())

    neuron = network_run.network.neuron
    states = network_run.states[representatives]
    periods = network_run.periods[representatives]
    stored_indices = neuron.match_patterns(states, patterns)
    inverted_indices = neuron.match_patterns(-states, patterns)
    conditions = [periods > 0, stored_indices >= 0, inverted_indices >= 0]
    is_mixture = _detect_mixtures(to_bipolar(states), patterns)
    kind_names = ["cycle", "stored", "inverted", "mixture"]
    kinds = np.select([*conditions, is_mixture], kind_names, "other").tolist()
    pattern_indices = np.select(conditions, [-1, stored_indices, inverted_indices], -1)
    for index, energy in enumerate(network_run.network.compute_energy(states).tolist()):
        pattern_index = pattern_indices[index]
        yield Record(
            state=neuron.to_outputs(states[index]).reshape(patterns.shape).tolist(),
            energy=energy,
            kind=kinds[index],
            label=patterns.labels[pattern_index] if pattern_index >= 0 else None,
            basin=basin_sizes[keys[representatives[index]]],
            period=int(periods[index]) or 1,
        )


def _identify_attractors(network: Network, network_run: RunResult) -> dict[int, bytes]:
    """Return probe index → attractor key, for the probes that converged or entered a cycle."""
    keys = {
        int(index): _encode_state(network_run.states[index])
        for index in np.flatnonzero(network_run.settled)
    }
    # The key of a cycle is that of its lowest state, wherever a probe entered it.
    cycling_indices = np.flatnonzero(network_run.periods)
    cycle_starts = network_run.states[cycling_indices]
    cycles = (
        run_network(network, cycle_starts, network_run.dynamics, trajectory=True).trajectories or []
    )
    for index, cycle in zip(cycling_indices, cycles, strict=True):
        keys[int(index)] = min(map(_encode_state, cycle))
    return keys


def _encode_state(state: Array) -> bytes:
    """Return a hashable key for the rounded `state`. Adding 0 turns −0.0 into 0.0."""
    return (state.round(STATE_DECIMALS) + 0).tobytes()


def _detect_mixtures(states: Array, patterns: Patterns) -> Array:
    """Return whether each of `states` is the majority of 3 or 5 `patterns` or their negatives."""
    is_mixture = np.zeros(len(states), bool)
    for count in (3, 5):
        pixel_count = comb(len(patterns), count) * 2**count * patterns.size
        if 0 < pixel_count <= MAX_MIXTURE_PIXELS:
            subsets = patterns.states[list(combinations(range(len(patterns)), count))]
            signs = np.array(list(product((1, -1), repeat=count)), np.int8)
            mixtures = to_bipolar(signs @ subsets).reshape(-1, *patterns.shape)
            is_mixture |= Patterns.from_pixels(mixtures).find_indices(states) >= 0
    return is_mixture
