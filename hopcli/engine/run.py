"""Run a network from a batch of states until each one converges, cycles or hits the step limit."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from hopcli.core.arrays import (
    CHUNK_VALUES,
    Array,
    has_any_in_row,
    map_chunks,
    split_rows,
    to_bipolar,
)
from hopcli.core.records import ProgressCallback
from hopcli.core.threads import limit_threads, map_in_threads, raise_if_cancelled
from hopcli.engine.dynamics.cycles import create_cycle_detector
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.dynamics.steppers import Stepper
from hopcli.engine.networks.base import Network

PASS_UPDATES = ("random", "sequential")  # the updates in which a step is a pass over all neurons
# A pass works on one block of neurons at a time, so a probe counts as this fraction of its width
# and a chunk holds more probes.
PASS_WIDTH_FRACTION = 0.4
FIRST_PHASE_STEPS = 3  # most probes converge within this many passes
MAX_CONVERGED_FRACTION = 0.25  # of a chunk; above it, the converged probes are removed


@dataclass(frozen=True, eq=False)
class RunResult:
    """The result of running a network from B probes."""

    network: Network  # the network that ran, which `resolve_dynamics` may have derived
    dynamics: Dynamics
    states: Array  # (B, N): the final states; int8, or float if they can be soft or graded
    steps: Array  # (B,): the number of steps taken
    settled: Array  # (B,): whether no neuron would change
    periods: Array  # (B,): the length of the cycle that the probe ended in, or 0
    order_indices: Array  # (B,): the index of the random update order that the probe followed
    trajectories: (
        list[list[Array]] | None
    )  # each probe's states from the initial one on, if recorded


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Probes that one stepper advances together."""

    probe_indices: Array
    order_index: int
    is_soft: bool  # whether their states may lie between −1 and 1


def run_network(
    network: Network,
    initial_states: Array,
    dynamics: Dynamics,
    trajectory: bool = False,
    progress: ProgressCallback | None = None,
    full_scale: int = 1,
) -> RunResult:
    """Run `network` under `dynamics` from the (B, N) `initial_states`, one chunk at a time.

    `full_scale` is the value in `initial_states` that represents the state 1. With `trajectory`,
    every state is recorded. `progress` receives the number of finished probes and B.
    """
    network = network.resolve_dynamics(dynamics)
    probe_count, size = initial_states.shape
    is_soft = _find_soft_probes(network, initial_states, dynamics, full_scale)
    can_end_soft = full_scale > 1 and dynamics.max_steps is not None and is_soft.any()
    state_dtype = float if network.neuron.graded or can_end_soft else np.int8
    result = RunResult(
        network,
        dynamics,
        states=np.empty((probe_count, size), state_dtype),
        steps=np.zeros(probe_count, np.intp),
        settled=np.zeros(probe_count, bool),
        periods=np.zeros(probe_count, np.intp),
        order_indices=dynamics.assign_order_indices(initial_states),
        trajectories=[[] for _ in range(probe_count)] if trajectory else None,
    )
    step_limit = dynamics.get_step_limit(size)
    row_width = size * PASS_WIDTH_FRACTION if dynamics.update in PASS_UPDATES else size
    finished_counts: list[int] = []  # a list, because threads can append to it without a lock

    def run_chunk(source_states: Array, step_range: range, chunk: _Chunk) -> None:
        stepper = _create_chunk_stepper(network, dynamics, source_states, chunk, full_scale)
        _run_stepper(stepper, chunk, step_range, result)
        if progress:
            if step_limit in step_range:
                finished_counts.append(len(chunk.probe_indices))
            else:
                finished_counts.append(int(result.settled[chunk.probe_indices].sum()))
            progress(sum(finished_counts), probe_count)

    # A late pass has few probes left but makes as many NumPy calls as an early one. So a large
    # batch runs in two phases, and the second merges the unconverged probes of all chunks.
    is_memoryless = network.get_max_period(dynamics) == 1 and not (
        trajectory or dynamics.temperature
    )
    has_many_passes = (
        dynamics.update in PASS_UPDATES
        and step_limit > FIRST_PHASE_STEPS
        and probe_count * row_width > CHUNK_VALUES
    )
    if is_memoryless and has_many_passes and not is_soft.any():
        phase_boundaries = [0, FIRST_PHASE_STEPS, step_limit]
    else:
        phase_boundaries = [0, step_limit]

    for first_step, last_step in pairwise(phase_boundaries):
        chunks = _split_unconverged_probes(result, is_soft, row_width)
        source_states = result.states if first_step else initial_states
        step_range = range(first_step, last_step + 1)
        value_count = np.count_nonzero(~result.settled) * size
        has_small_chunks = value_count < len(chunks) * CHUNK_VALUES // 8  # threads would not pay
        with limit_threads(1 if has_small_chunks else None):
            map_in_threads(partial(run_chunk, source_states, step_range), chunks)
    return result


def _find_soft_probes(
    network: Network, initial_states: Array, dynamics: Dynamics, full_scale: int
) -> Array:
    """Return (B,) booleans: whether each probe needs a stepper for states between −1 and 1."""
    is_soft = np.full(len(initial_states), network.neuron.graded or dynamics.clamp)
    if is_soft.all() or (full_scale == 1 and initial_states.all()):
        return is_soft
    return map_chunks(lambda states: has_any_in_row(np.abs(states) != full_scale), initial_states)


def _split_unconverged_probes(result: RunResult, is_soft: Array, row_width: float) -> list[_Chunk]:
    """Split the unconverged probes into chunks that share an update order and a kind of state."""
    chunks = []
    for order_index in range(result.order_indices.max(initial=0) + 1):
        is_pending = (result.order_indices == order_index) & ~result.settled
        for is_soft_chunk in (True, False):  # soft chunks take longer, so they start first
            probe_indices = np.flatnonzero(is_pending & (is_soft == is_soft_chunk))
            if not len(probe_indices):
                continue
            width = round(2 * row_width if is_soft_chunk else row_width)
            for rows in split_rows(len(probe_indices), width):
                chunks.append(_Chunk(probe_indices[rows], order_index, is_soft_chunk))
    return chunks


def _create_chunk_stepper(
    network: Network, dynamics: Dynamics, source_states: Array, chunk: _Chunk, full_scale: int
) -> Stepper:
    """Return a stepper for the rows of `source_states` that belong to `chunk`."""
    states = source_states.take(chunk.probe_indices, axis=0)
    if chunk.is_soft:
        states = states / np.float32(full_scale)
    elif full_scale > 1:
        states = to_bipolar(states)
    chunk_dynamics = replace(dynamics, order_index=chunk.order_index)
    stepper = network.create_stepper(states, chunk_dynamics, int(chunk.probe_indices[0]))
    if dynamics.clamp:
        stepper.clamp_values = np.zeros_like(states)
        stepper.clamp_values[:, network.probe_slice] = states[:, network.probe_slice]
    return stepper


def _run_stepper(stepper: Stepper, chunk: _Chunk, step_range: range, result: RunResult) -> None:
    """Advance `stepper` through `step_range`, and write the finished probes into `result`."""
    network, dynamics = result.network, result.dynamics
    max_period = network.get_max_period(dynamics)
    cycle_detector = create_cycle_detector(max_period, chunk.is_soft)
    last_step = step_range[-1]
    probe_indices = chunk.probe_indices
    step_counts = np.full(len(probe_indices), step_range.start)
    # Removing probes copies the rest. Where further steps leave a converged probe unchanged, it
    # stays in the stepper until there are enough of them to justify the copy.
    can_defer_removal = (
        max_period == 1
        and result.trajectories is None
        and not (network.neuron.graded or dynamics.temperature)
    )
    max_finished_fraction = MAX_CONVERGED_FRACTION if can_defer_removal else 0

    for step in step_range:
        if result.trajectories is not None:
            snapshot = stepper.states.astype(float if chunk.is_soft else np.int8)
            for probe_index, state in zip(probe_indices, snapshot, strict=True):
                result.trajectories[probe_index].append(state)
        raise_if_cancelled()

        is_unstable = stepper.find_unstable_rows()
        is_running = is_unstable if step < last_step else np.zeros_like(is_unstable)
        periods = None
        if cycle_detector:
            periods = cycle_detector.detect_periods(stepper.states, probe_indices, step)
            is_running = is_running & (periods == 0)
        step_counts += is_running

        finished_count = len(probe_indices) - np.count_nonzero(is_running)
        if finished_count > max_finished_fraction * len(probe_indices):
            finished_rows = (~is_running).nonzero()[0]
            finished_indices = probe_indices[finished_rows]
            result.states[finished_indices] = stepper.states[finished_rows]
            result.steps[finished_indices] = step_counts[finished_rows]
            result.settled[finished_indices] = ~is_unstable[finished_rows]
            if periods is not None:
                result.periods[finished_indices] = periods[finished_rows]

            running_rows = is_running.nonzero()[0]
            if not len(running_rows):
                return
            stepper.keep_rows(running_rows)
            if cycle_detector:
                cycle_detector.keep_rows(running_rows)
            probe_indices = probe_indices[running_rows]
            step_counts = step_counts[running_rows]
        stepper.take_step(step)
