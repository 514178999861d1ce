"""Measure how many random patterns a storage rule can hold."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from hopcli.api.model import Model, RuleSpec
from hopcli.core import limits
from hopcli.core.arrays import Array, RandomStream, map_chunks, to_bipolar
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback, Record
from hopcli.core.validation import (
    to_unique_list,
    validate_arguments,
    validate_flag,
    validate_fraction,
    validate_integer,
    validate_nonnegative,
    validate_step_count,
    validate_trial_count,
)
from hopcli.corruption.sampling import flip_pixels
from hopcli.engine.rules import registry
from hopcli.experiments import theory
from hopcli.experiments.runner import EXECUTION_VALIDATORS, ExperimentTable, run_grid
lazy from hopcli.charts import plots

# The least overlap that counts as recall. Just below the critical load, the attractors of Hebb's
# rule have an overlap of 0.97 with their patterns.
RECALLED_OVERLAP = 0.9
DEFAULT_TRIALS = 500
DEFAULT_STOCHASTIC_TRIALS = 100  # if any temperature is above 0
MIN_PROBES_PER_TASK = 50


class CapacityTable(ExperimentTable):
    """The result of `capacity`, with a row for each rule, pattern count and temperature."""

    def __repr__(self) -> str:
        return f"<capacity of {self._format_rule_names()}: {len(self.rows):,} rows>"

    def plot(self, ax: Any = None, y: str | None = None) -> Axes:
        """Plot the column `y` against the load on `ax`, and return matplotlib's axes.

        `y` is "rate", "overlap", "stable_share" or "one_step_error". By default three of them are
        drawn, or only the rate if `ax` is a single axes. With several temperatures, the default is
        the phase diagram, or for a single load the overlap against the temperature.
        """
        loads = {row.load for row in self.rows}
        temperatures = {row.temperature for row in self.rows}
        keep_diagonal = self.options["keep_diagonal"]
        if y is None and len(temperatures) > 1:
            if len(loads) == 1:
                return plots.plot_overlap_by_temperature(ax, self.rows)
            if keep_diagonal:  # the theory assumes a zero diagonal
                return plots.plot_phase_diagram(ax, self.rows, {})
            curve_temperatures = np.linspace(0.04, 1, 25)
            limit_loads = theory.compute_retrieval_limit(curve_temperatures)
            return plots.plot_phase_diagram(
                ax, self.rows, {"hebb": (limit_loads, curve_temperatures)}
            )

        if y is None:
            columns = ["stable_share", "one_step_error", "overlap" if max(temperatures) else "rate"]
        else:
            check_choice("chart", y, plots.CAPACITY_AXIS_LABELS)
            columns = [y]
        curve_loads = np.linspace(0.005, max(loads), 200)
        errors = [theory.compute_hebb_error(load, keep_diagonal) for load in curve_loads]
        return plots.plot_capacity(
            ax, self.rows, columns, theory.CRITICAL_LOAD, (curve_loads, errors)
        )


@validate_arguments(
    neurons=partial(validate_integer, minimum=2),
    keep_diagonal=validate_flag,
    noise=validate_fraction,
    trials=validate_trial_count,
    max_steps=validate_step_count,
    seed=validate_integer,
    **EXECUTION_VALIDATORS,
)
def capacity(
    neurons: int = 200,
    stored: int | Iterable[int] | None = None,
    rule: RuleSpec | Iterable[RuleSpec] = "hebb",
    *,
    keep_diagonal: bool = False,
    noise: float = 0.1,
    temperature: float | Iterable[float] = 0.0,
    trials: int | None = None,
    max_steps: int | None = None,
    ties: str = "keep",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    on_row: Callable[[CapacityTable], None] | None = None,
) -> CapacityTable:
    """Store random patterns, and measure stability and recall against the load.

    This is `hopcli capacity`. Every rule gets the same patterns and probes.

    Args:
        neurons: The number of neurons in the network.
        stored: The number of patterns to store, or several numbers. The default covers the loads
            from 0.02 to 0.3, which surround the critical load of Hebb's rule.
        rule: A storage rule or several: a name, "FILE.py:NAME", or a function from (P, N) patterns
            to weights.
        keep_diagonal: Whether to keep each neuron's weight on itself.
        noise: The probability that a pixel of a probe is flipped.
        temperature: The temperature of stochastic neurons, or several. 0 is deterministic.
        trials: The minimum number of probes for each row. The default is 500, or 100 if any
            temperature is above 0.
        max_steps: The maximum number of steps in a run. The default depends on the update.
        ties: On a zero field, "keep" leaves a neuron unchanged and "up" turns it on.
        seed: The seed of the patterns, the probes and the dynamics.
        jobs: The maximum number of processes. The default is one for each core. If a rule is a
            Python function, no process is started.
        scheduler: The address of a Dask scheduler to run the tasks on.
        progress: Called with the completed and total task counts after each task.
        on_row: Called with the table each time it gains a row.

    Returns:
        A table with `seed`, `options`, `versions` and `rows`. There is a row for each rule, pattern
        count and temperature, with the keys `rule`, `neurons`, `stored`, `load`, `stable_share`,
        `one_step_error`, `rate`, `trials`, `theory`, `temperature` and `overlap`.

    Example:
        >>> import hopcli
        >>> table = hopcli.capacity(neurons=100, stored=[5, 40], trials=50)
        >>> [(row.load, row.rate > 0.9) for row in table.rows]
        [(0.05, True), (0.4, False)]
    """
    temperatures = [
        validate_nonnegative("temperature", 0 if value is None else value)
        for value in to_unique_list(temperature)
    ]
    is_stochastic = any(temperatures)
    if stored is None:
        stored = [max(round(neurons * step / 50), 1) for step in range(1, 16)]
    pattern_counts = [validate_integer("stored", count, 1) for count in to_unique_list(stored)]
    rules = registry.resolve_rules(to_unique_list(rule))
    for name in rules:
        is_synchronous = (
            registry.validate_rule(name, neurons, keep_diagonal).default_update == "sync"
        )
        if is_stochastic and is_synchronous and name != "auto":
            raise HopcliError(f"`rule={name}` has no stochastic neurons; omit `temperature`")
    limits.check_patterns(max(pattern_counts), neurons)

    options: dict[str, Any] = {
        "keep_diagonal": keep_diagonal,
        "noise": noise,
        "trials": trials or (DEFAULT_STOCHASTIC_TRIALS if is_stochastic else DEFAULT_TRIALS),
        "max_steps": max_steps,
        "ties": ties,
    }
    cells = [
        CapacityCell(*setting, neurons, seed, **options)
        for setting in product(rules, pattern_counts, temperatures)
    ]
    if scheduler is None and not all(map(registry.is_portable, rules)):
        jobs = 1  # a worker process may be unable to import the caller's function
    return run_grid(
        CapacityTable,
        cells,
        seed,
        options,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
        on_row=on_row,
    )


class CapacityMetrics(NamedTuple):
    """The means over one set of stored patterns and its probes."""

    stable_fraction: float
    one_step_error: float
    recall_rate: float
    overlap: float


@dataclass(frozen=True)
class CapacityCell:
    """One row of a capacity table. Each task stores and probes a new set of random patterns."""

    rule: str | registry.StorageRule
    pattern_count: int
    temperature: float
    neuron_count: int
    seed: int
    keep_diagonal: bool
    noise: float
    trials: int
    max_steps: int | None
    ties: str

    @property
    def probes_per_task(self) -> int:
        return max(self.pattern_count, MIN_PROBES_PER_TASK)

    @property
    def task_count(self) -> int:
        return math.ceil(self.trials / self.probes_per_task)

    def run_task(self, task_index: int) -> CapacityMetrics:
        """Measure the pattern set `task_index`, which is the same for every rule."""
        rng = RandomStream.SAMPLES.create_rng(self.seed, self.pattern_count, task_index)
        shape = (self.pattern_count, 1, self.neuron_count)
        bitmaps = to_bipolar(rng.integers(2, size=shape, dtype=np.int8))
        model = Model.from_patterns(
            self.rule,
            Patterns.from_pixels(bitmaps),
            keep_diagonal=self.keep_diagonal,
            ties=self.ties,
            needs_weights=bool(self.temperature),
        )
        dynamics = model.resolve_dynamics(
            raw=True,
            orders=1,
            seed=int(rng.integers(2**62)),
            temperature=self.temperature,
            max_steps=self.max_steps,
        )

        def compute_final_states(starts: Array) -> Array:
            return to_bipolar(model.run_batch(Patterns.from_pixels(starts), dynamics).final_states)

        def compute_one_step_errors(states: Array) -> Array:
            return (
                to_bipolar(model.network.compute_next_states(states, self.ties)) != states
            ).mean(axis=1)

        sources = bitmaps[np.arange(self.probes_per_task) % self.pattern_count]
        noise_rng = RandomStream.CORRUPTION.create_rng(self.seed, self.pattern_count, task_index)
        probes = flip_pixels(sources, self.noise, noise_rng)
        final_states = compute_final_states(probes)
        initial_distances = (probes[:, 0] != sources[:, 0]).sum(axis=1)
        final_distances = (final_states != sources[:, 0]).sum(axis=1)
        overlaps = 1 - 2 * final_distances / self.neuron_count
        is_recalled = overlaps >= RECALLED_OVERLAP

        # A probe may start above RECALLED_OVERLAP. To count as recalled it must also have moved at
        # least halfway to its pattern, or to the state that the pattern itself converges to.
        stalled = np.flatnonzero(is_recalled & (2 * final_distances > initial_distances))
        if len(stalled) and not self.temperature:
            attractors = compute_final_states(sources[stalled])
            attractor_distances = (final_states[stalled] != attractors).sum(axis=1)
            is_recalled[stalled] = 2 * attractor_distances <= initial_distances[stalled]
        return CapacityMetrics(
            stable_fraction=model.stable.mean(),
            one_step_error=map_chunks(compute_one_step_errors, model.stored_states).mean(),
            recall_rate=is_recalled.mean(),
            overlap=overlaps.mean(),
        )

    def build_row(self, results: Iterator[CapacityMetrics]) -> Record:
        """Average the `results` of the tasks into a row."""
        means = CapacityMetrics(*np.mean(list(results), axis=0).tolist())
        load = self.pattern_count / self.neuron_count
        rule = registry.validate_rule(self.rule, self.neuron_count)
        is_hebb = rule.name == "hebb"
        return Record(
            rule=self.rule if isinstance(self.rule, str) else rule.name,
            neurons=self.neuron_count,
            stored=self.pattern_count,
            load=load,
            stable_share=means.stable_fraction,
            one_step_error=means.one_step_error,
            rate=means.recall_rate,
            trials=self.task_count * self.probes_per_task,
            theory=theory.compute_hebb_error(load, self.keep_diagonal) if is_hebb else None,
            temperature=self.temperature,
            overlap=means.overlap,
        )
