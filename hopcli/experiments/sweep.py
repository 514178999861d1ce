"""Measure the recall rate against the corruption level, for several decoders on the same probes."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from hopcli.api.inputs import InputOptions, PatternSource, is_array, read, to_patterns
from hopcli.api.loading import resolve_model
from hopcli.api.model import Model, RuleSpec
from hopcli.core.arrays import Shape
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback
from hopcli.core.validation import (
    DYNAMICS_VALIDATORS,
    INPUT_VALIDATORS,
    to_unique_list,
    validate_arguments,
    validate_flag,
    validate_integer,
    validate_trial_count,
)
from hopcli.corruption.sampling import Corruption
from hopcli.engine.rules import registry
from hopcli.experiments.decoders import BaselineDecoder, Decoder, NetworkDecoder
from hopcli.experiments.runner import EXECUTION_VALIDATORS, ExperimentTable, run_grid
from hopcli.experiments.sweep_cell import SweepCell
from hopcli.formats.generated import RANDOM_SEED_HINT, is_random_spec
from hopcli.formats.model_file import DIGITS_MODEL
from hopcli.formats.raw import ReadHints
lazy from hopcli.charts import plots
lazy from hopcli.core import notebook

DEFAULT_NOISE_LEVELS = tuple(step / 20 for step in range(11))
HTML_COLUMNS = (
    "rule",
    "update",
    "input_stage",
    "damage",
    "level",
    "rate",
    "low",
    "high",
    "ceiling",
    "mean_steps",
)


class SweepTable(ExperimentTable):
    """The result of `sweep`, with a row for each decoder and corruption level."""

    def __repr__(self) -> str:
        size = f"{len(self.rows):,} rows of {self.options['trials']:,} trials"
        return f"<sweep of {self._format_rule_names()}: {size}>"

    def _repr_html_(self) -> str:
        table = notebook.render_table(self.rows, len(self.rows), HTML_COLUMNS)
        return notebook.render_titled(self, table)

    def plot(self, ax: Any = None) -> Axes:
        """Plot the recall rate against the corruption level on `ax`, and return the axes."""
        return plots.plot_sweep(ax, self.rows, is_scored_by_label=self.options["fitted"])


@validate_arguments(
    keep_diagonal=validate_flag,
    trials=validate_trial_count,
    seed=validate_integer,
    **INPUT_VALIDATORS,
    **DYNAMICS_VALIDATORS,
    **EXECUTION_VALIDATORS,
)
def sweep(
    *inputs: PatternSource,
    model: Model | str | os.PathLike[str] | None = None,
    rule: RuleSpec | Iterable[RuleSpec] | None = None,
    keep_diagonal: bool = False,
    update: str | Iterable[str] | None = None,
    baseline: str | Iterable[str] = (),
    noise: float | Iterable[float] | None = None,
    flips: int | Iterable[int] | None = None,
    erase: float | Iterable[float] | None = None,
    occlude: float | Iterable[float] | None = None,
    shift: int | Iterable[int] | None = None,
    mask: float | Iterable[float] | None = None,
    fill: float | Iterable[float] | None = None,
    rotate: float | Iterable[float] | None = None,
    scale: float | Iterable[float] | None = None,
    trials: int = 1_000,
    seed: int = 0,
    shape: Shape | None = None,
    ink: str | None = None,
    select: Sequence[int] | None = None,
    ties: str | None = None,
    order: Sequence[int] | None = None,
    temperature: float = 0.0,
    anneal: bool = False,
    gain: float | None = None,
    raw: bool = False,
    clamp: bool = False,
    max_steps: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    on_row: Callable[[SweepTable], None] | None = None,
) -> SweepTable:
    """Measure exact recall against the level of corruption, on the same probes for every decoder.

    This is `hopcli sweep`. One type of corruption, from `noise` to `scale`, may have several
    levels, and any others stay fixed. Without any, `noise` runs from 0 to 0.5 by 0.05. A fitted
    model fits each probe, as in `hopcli.recall`, and is scored by label.

    Args:
        *inputs: The patterns to corrupt. Without `model`, they are stored under each `rule`. The
            default is the patterns of `model`, or the built-in digits.
        model: A model to test, or its name or path. It excludes `rule` and `keep_diagonal`.
        rule: A storage rule or several: a name, "FILE.py:NAME", or a function from (P, N) patterns
            to weights. The default is "auto".
        keep_diagonal: Whether to keep each neuron's weight on itself.
        update: An update schedule or several. The default is each model's own.
        baseline: The feed-forward baselines to add, by name.
        noise: The probability that a pixel is flipped.
        flips: The exact number of pixels to flip.
        erase: The probability that a foreground pixel becomes background.
        occlude: The fraction of the bitmap covered by a block of background.
        shift: The maximum shift, in pixels.
        mask: The fraction of the bitmap covered by a block of unknown pixels.
        fill: The fraction of the area that a block of foreground covers.
        rotate: The largest rotation in degrees. The angle is uniform, in either direction.
        scale: The largest change of size. Each axis is scaled by a factor in 1 ± `scale`.
        trials: The number of probes for each row, spread evenly over the patterns.
        seed: The seed of the probes, the dynamics and any "random:P" input.
        shape: The (rows, columns) of one pattern in `inputs`.
        ink: Whether "dark" or "light" pixels of `inputs` are the foreground.
        select: The indices of the patterns to use, counted from 0.
        ties: On a zero field, "keep" leaves a neuron unchanged and "up" turns it on. The default is
            the model's.
        order: The neuron indices in the order of a "sequential" update, counted from 0.
        temperature: The temperature of stochastic neurons. 0 is deterministic.
        anneal: Whether to cool from `temperature` to 0.
        gain: The slope of the sigmoid in a "continuous" update.
        raw: Whether to skip the input stage.
        clamp: Whether known pixels stay fixed, so that only unknown ones change.
        max_steps: The maximum number of steps in a run. The default depends on the update.
        jobs: The maximum number of processes. The default is one for each core.
        scheduler: The address of a Dask scheduler to run the tasks on.
        progress: Called with the completed and total task counts after each task.
        on_row: Called with the table each time it gains a row.

    Returns:
        A table with `seed`, `options`, `versions` and `rows`. There is a row for each model and
        update, or baseline, at each level. It has the keys of the command's JSON: among them the
        count of each outcome, the recall `rate`, its 95% interval from `low` to `high`, and the
        `ceiling`, which is the rate of the best possible decoder. `input_stage` says whether the
        input stage preprocessed the row's probes.

    Example:
        >>> import hopcli
        >>> table = hopcli.sweep("builtin:digits", rule="dense", noise=[0, 0.5], trials=100)
        >>> [(row.level, row.rate > 0.9) for row in table.rows]
        [(0.0, True), (0.5, False)]
    """
    swept_kind, corruptions = _build_corruptions(
        noise=noise,
        flips=flips,
        erase=erase,
        occlude=occlude,
        shift=shift,
        mask=mask,
        fill=fill,
        rotate=rotate,
        scale=scale,
    )
    updates = to_unique_list(update)
    read_options: dict[str, Any] = {"shape": shape, "ink": ink, "select": select, "seed": seed}
    dynamics_options: dict[str, Any] = {
        "ties": ties,
        "order": order,
        "temperature": temperature,
        "anneal": anneal,
        "gain": gain,
        "raw": raw,
        "clamp": clamp,
        "max_steps": max_steps,
    }

    if any(isinstance(source, Model) for source in inputs):
        raise HopcliError("the inputs must be patterns; pass a model as `model`")
    has_storage_options = rule is not None or keep_diagonal
    if has_storage_options and model is not None:
        raise HopcliError("`model` cannot be combined with `rule` or `keep_diagonal`; omit one")
    pattern_inputs = [
        to_patterns(source) if is_array(source) and not shape else source for source in inputs
    ]
    if model is None and (inputs or select or has_storage_options):
        sources = targets = to_patterns(read(*pattern_inputs or [DIGITS_MODEL], **read_options))
        needs_weights = bool(temperature or gain)
        models = _build_models(sources, rule, keep_diagonal, updates, needs_weights)
    else:
        models = [resolve_model(DIGITS_MODEL if model is None else model)]
        models[0].check_stores_bitmaps("a sweep")
        sources, targets = _select_patterns(models[0], pattern_inputs, read_options)
    for corruption in corruptions:
        corruption.validate_for_shape(sources.shape)

    decoders: list[Decoder] = [
        NetworkDecoder(tested_model, tested_model.resolve_dynamics(name, **dynamics_options))
        for tested_model in models
        for name in updates
    ]
    for name in to_unique_list(baseline, allow_empty=True):
        decoders.append(BaselineDecoder.from_model(name, models[0]))
    cells = [
        SweepCell(decoder, swept_kind, corruption, sources, targets, models[0], trials, seed)
        for decoder in decoders
        for corruption in corruptions
    ]
    recorded_options = {
        "inputs": [
            os.fspath(source) if isinstance(source, str | os.PathLike) else "patterns"
            for source in inputs
        ],
        "model": None if model is None else models[0].name,
        "keep_diagonal": keep_diagonal,
        "fitted": models[0].fitted,
        "trials": trials,
        **cells[0].fixed_levels,
        **dynamics_options,
    }
    return run_grid(
        SweepTable,
        cells,
        seed,
        recorded_options,
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
        on_row=on_row,
    )


def _build_corruptions(**arguments: object) -> tuple[str, list[Corruption]]:
    """Return the kind of corruption that is swept, and the full corruption at each of its levels.

    `arguments` maps each kind to None, one level or several. If no kind has several levels, the
    first that has one is the swept kind.
    """
    levels = {kind: to_unique_list(value) for kind, value in arguments.items() if value is not None}
    levels = levels or {"noise": list(DEFAULT_NOISE_LEVELS)}
    swept_kind, *fixed_kinds = sorted(levels, key=lambda kind: len(levels[kind]) == 1)
    if any(len(levels[kind]) != 1 for kind in fixed_kinds):
        raise HopcliError(
            f"`{swept_kind}` has several levels, so give each other corruption just one"
        )
    fixed_levels = {kind: levels[kind][0] for kind in fixed_kinds}
    return swept_kind, [
        Corruption.from_levels(**fixed_levels, **{swept_kind: level})
        for level in levels[swept_kind]
    ]


def _build_models(
    patterns: Patterns,
    rule: RuleSpec | Iterable[RuleSpec] | None,
    keep_diagonal: bool,
    updates: Sequence[str | None],
    needs_weights: bool,
) -> list[Model]:
    """Store `patterns` under each `rule`. `updates` and `needs_weights` constrain "auto"."""
    rules = registry.resolve_rules(to_unique_list("auto" if rule is None else rule))
    for name in rules:  # reject a bad rule before any is trained
        registry.validate_rule(name, patterns.size, keep_diagonal)
    models = (
        Model.from_patterns(
            name,
            patterns,
            keep_diagonal=keep_diagonal,
            updates=updates,
            needs_weights=needs_weights,
        )
        for name in rules
    )
    # "auto" may resolve to a rule that is also listed by name.
    return list({model.rule: model for model in models}.values())


def _select_patterns(
    model: Model, inputs: Sequence[PatternSource], read_options: Mapping[str, Any]
) -> tuple[Patterns, Patterns]:
    """Return the patterns to corrupt, and those that `model` should recall from them.

    They are read from `inputs` with `read_options`, or else are the model's own.
    """
    if not inputs:
        if read_options["shape"] not in (None, model.shape) or read_options["ink"]:
            name = "ink" if read_options["ink"] else "shape"
            raise HopcliError(f"`{name}` applies only to an input; give one, or omit `{name}`")
        if not len(model.patterns) or (read_options["select"] and model.is_bidirectional):
            raise HopcliError("give the patterns to corrupt as an input")
        if not read_options["select"]:
            return model.patterns, model.targets
        inputs = [model.patterns]
    if model.is_bidirectional:
        raise HopcliError("a bidirectional memory is swept on its own pairs; omit the input")
    patterns = to_patterns(model.read(*inputs, **read_options))
    stored_indices = model.patterns.find_indices(patterns.states)
    if len(model.patterns) and (stored_indices < 0).all():
        hint = RANDOM_SEED_HINT if is_random_spec(inputs[0]) else "use evaluate"
        raise HopcliError(f"the model stores none of these patterns; omit them, or {hint}")
    if not model.fitted:
        return patterns, patterns
    labels = [
        model.patterns.labels[index] if index >= 0 else label
        for index, label in zip(stored_indices.tolist(), patterns.labels, strict=True)
    ]
    targets = replace(patterns, labels=labels)
    # Bitmaps of one shape are corrupted as they are, as `corrupt` does. Images are fitted first.
    options = InputOptions.from_inputs(*inputs, **read_options)
    files = list(options.read_raw(ReadHints(shape=options.shape)))
    if all(raw.kind == "bitmap" and raw.shape == files[0].shape for raw in files):
        return Patterns(np.concatenate([raw.values for raw in files]), labels), targets
    return targets, targets
