"""`hopcli.evaluate`: measure accuracy on labeled inputs."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from inspect import unwrap
from itertools import islice, repeat
from os import PathLike
from typing import Any, overload

import numpy as np

from hopcli.api.batch_result import BatchResult
from hopcli.api.inputs import PatternSource, to_patterns
from hopcli.api.loading import ModelSource
from hopcli.api.recall import RECALL_VALIDATORS, recall
from hopcli.api.result import RecallResult
from hopcli.core.arrays import Shape
from hopcli.core.errors import HopcliError
from hopcli.core.records import (
    MIN_CONFIDENCE,
    NO_ANSWER,
    ProgressCallback,
    Record,
    build_confusion_matrix,
    iter_records,
)
from hopcli.core.validation import (
    to_unique_list,
    validate_arguments,
    validate_box,
    validate_digit_count,
    validate_flag,
    validate_grid,
    validate_list,
    validate_path,
)
from hopcli.engine.dynamics.options import DEFAULT_ORDER_COUNT
from hopcli.experiments.baselines import train_baseline
from hopcli.experiments.intervals import Accuracy, ClusteredRate, compute_accuracy
from hopcli.formats.generated import RANDOM_SEED_HINT, is_random_spec
from hopcli.formats.sources import ErrorHandler
lazy from hopcli.experiments.ocr_evaluation import evaluate_numbers
lazy from hopcli.recognition.number_model import NumberModel

MAX_LABELS_IN_ERROR = 10
# A label and the number of a copy: T1, T_1, T-1, T 1, T (1) or 7_1, but not 71.
_NUMBERED_LABEL = re.compile(r"(?P<label>.+?)(?:[ _-]\d+| ?\(\d+\)|(?<=[^\W\d_])\d+)")


class Evaluation(Accuracy):
    """The accuracy of a recall, with its `confusion` matrix, `baselines` and `mistakes`."""

    recall_result: RecallResult
    mistake_indices: list[int]  # the input index of each of the `mistakes`


@overload
def evaluate(
    *inputs: PatternSource,
    labels: Iterable[object] | None = None,
    baseline: str | Iterable[str] = (),
    model: ModelSource | None = None,
    ink: str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    progress: ProgressCallback | None = None,
    shape: Shape | None = None,
    select: Sequence[int] | None = None,
    reverse: bool = False,
    trajectory: bool = False,
    update: str | None = None,
    ties: str | None = None,
    seed: int = 0,
    order: Sequence[int] | None = None,
    max_steps: int | None = None,
    temperature: float = 0.0,
    anneal: bool = False,
    gain: float | None = None,
    raw: bool = False,
    clamp: bool = False,
    orders: int = DEFAULT_ORDER_COUNT,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
    truth: None = None,
) -> Evaluation: ...
@overload
def evaluate(
    *inputs: PatternSource,
    model: NumberModel | str | PathLike[str] | None = None,
    ink: str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    progress: ProgressCallback | None = None,
    truth: str | PathLike[str],
    digits_only: bool = False,
    digits: int | None = None,
    crop: Sequence[int] | None = None,
    grid: Shape | None = None,
) -> Accuracy: ...
@validate_arguments(
    **RECALL_VALIDATORS,
    labels=validate_list,
    truth=validate_path,
    digits_only=validate_flag,
    digits=validate_digit_count,
    crop=validate_box,
    grid=validate_grid,
)
def evaluate(
    *inputs: PatternSource,
    labels: Iterable[object] | None = None,
    baseline: str | Iterable[str] = (),
    model: ModelSource | NumberModel | None = None,
    ink: str | None = None,
    min_confidence: float = MIN_CONFIDENCE,
    progress: ProgressCallback | None = None,
    shape: Shape | None = None,
    select: Sequence[int] | None = None,
    reverse: bool = False,
    trajectory: bool = False,
    update: str | None = None,
    ties: str | None = None,
    seed: int = 0,
    order: Sequence[int] | None = None,
    max_steps: int | None = None,
    temperature: float = 0.0,
    anneal: bool = False,
    gain: float | None = None,
    raw: bool = False,
    clamp: bool = False,
    orders: int = DEFAULT_ORDER_COUNT,
    jobs: int | None = None,
    on_error: ErrorHandler | None = None,
    truth: str | PathLike[str] | None = None,
    digits_only: bool = False,
    digits: int | None = None,
    crop: Sequence[int] | None = None,
    grid: Shape | None = None,
) -> Accuracy:
    """Measure the accuracy of `hopcli.recall` on labeled inputs or, with `truth`, of `hopcli.ocr`.

    An input that gets no label counts as wrong. A numbered label, such as T1, counts as the model's
    T. Any other label that the model lacks is an error.

    Args:
        *inputs: Anything that `hopcli.read` takes or returns, such as a directory with a
            subdirectory for each label. With `truth`, the images of numbers.
        labels: The expected label of each pattern. An array needs them.
        baseline: The names of feed-forward baselines, such as "nearest" or "mlp", to train on the
            model's patterns and score on the same inputs.
        model, ink, min_confidence, progress: As in `hopcli.recall` or, with `truth`, `hopcli.ocr`.
        shape, select, reverse, trajectory, jobs, on_error: As in `hopcli.recall`.
        update, ties, seed, order, max_steps, temperature, anneal, gain, raw, clamp: The dynamics,
            as in `hopcli.recall`.
        orders: The number of random update orders to distribute the inputs among.
        truth: A CSV file with the text of each image, in the columns `file` and `text`.
        digits_only: With `truth`, whether to ignore points, commas, signs and spaces.
        digits, crop, grid: With `truth`, as in `hopcli.ocr`.

    Returns:
        A record with the keys of `hopcli evaluate --json`, such as `accuracy`, its 95% interval
        `low` to `high`, and `mistakes`. Its `rows` has a record for each input.

    Example:
        >>> import hopcli
        >>> noisy = hopcli.corrupt("builtin:digits", flips=5, seed=1)
        >>> evaluation = hopcli.evaluate(noisy)
        >>> evaluation.correct, evaluation.total
        (10, 10)
    """
    shared_options: dict[str, Any] = {
        "model": model,
        "ink": ink,
        "min_confidence": min_confidence,
        "progress": progress,
    }
    recall_options: dict[str, Any] = {
        "shape": shape,
        "select": select,
        "reverse": reverse,
        "trajectory": trajectory,
        "update": update,
        "ties": ties,
        "seed": seed,
        "order": order,
        "max_steps": max_steps,
        "temperature": temperature,
        "anneal": anneal,
        "gain": gain,
        "raw": raw,
        "clamp": clamp,
        "orders": orders,
        "jobs": jobs,
        "on_error": on_error,
    }
    ocr_options: dict[str, Any] = {
        "digits_only": digits_only,
        "digits": digits,
        "crop": crop,
        "grid": grid,
    }
    if truth is not None:
        single_digit_options = {"labels": labels, "baseline": baseline or (), **recall_options}
        _reject_options(single_digit_options, "cannot be combined with `truth`; leave it out")
        return evaluate_numbers(*inputs, truth=str(truth), **shared_options, **ocr_options)
    _reject_options(ocr_options, "applies only with `truth`; give that, or leave it out")
    if labels is not None:
        inputs = (to_patterns(inputs[0] if len(inputs) == 1 else inputs, labels),)
    result = recall(*inputs, **shared_options, **recall_options)
    if all(map(is_random_spec, inputs)):
        _check_patterns_are_stored(result.batches)
    return _score_recall(result, baseline)


def _reject_options(options: Mapping[str, object], reason: str) -> None:
    """Raise an error with `reason` for the first of `options` that differs from its default."""
    defaults = unwrap(evaluate).__kwdefaults__
    for name, value in options.items():
        default = defaults[name]
        if not (isinstance(value, type(default)) and value == default):
            raise HopcliError(f"`{name}` {reason}")


def _score_recall(result: RecallResult, baseline: str | Iterable[str]) -> Evaluation:
    """Score `result`, and each named `baseline`, against the labels of the probes."""
    batches = result.batches
    _check_labels(batches)
    rows = list(result.iter_in_order(_iter_scored_rows))
    mistake_indices = [index for index, row in enumerate(rows) if not row["correct"]]
    # The most confident mistakes come first, and those without a label last.
    mistake_indices.sort(key=lambda index: -(rows[index].confidence or -1))

    accuracy = compute_accuracy(len(rows) - len(mistake_indices), len(rows))
    order_groups = np.array(list(result.iter_in_order(lambda batch: batch.run.order_indices)))
    if order_groups.any():  # probes that share a random order are not independent trials
        is_correct = np.array([row.correct for row in rows])
        low, high = ClusteredRate.from_trials(order_groups, is_correct).compute_interval()
        accuracy["low"] = min(low, accuracy.low)
        accuracy["high"] = max(high, accuracy.high)

    baseline_scores = []
    for name in to_unique_list(baseline, allow_empty=True):
        correct_count = sum(_count_baseline_correct(name, batch) for batch in batches)
        baseline_scores.append(Record(rule=name, **compute_accuracy(correct_count, len(rows))))
    label_pair_counts = Counter((row["truth"], row["label"] or NO_ANSWER) for row in rows)
    evaluation = Evaluation(
        accuracy,
        confusion=build_confusion_matrix(label_pair_counts),
        models=[batch.metadata for batch in batches],
        baselines=baseline_scores,
        mistakes=[
            Record({key: rows[index][key] for key in ("source", "truth", "label")})
            for index in mistake_indices
        ],
    )
    evaluation.recall_result = result
    evaluation.rows = rows
    evaluation.mistake_indices = mistake_indices
    return evaluation


def _check_patterns_are_stored(batches: Sequence[BatchResult]) -> None:
    """Raise if the random probes of `batches` are all unstored, so their labels mean nothing."""
    if all((batch.model.patterns.find_indices(batch.probes.states) < 0).all() for batch in batches):
        raise HopcliError(f"the model stores none of these random patterns; {RANDOM_SEED_HINT}")


def _check_labels(batches: Sequence[BatchResult]) -> None:
    """Raise if a probe in `batches` has a label that no model stores, so it cannot be correct."""
    stored_labels = dict.fromkeys(
        label for batch in batches for label in batch.model.targets.unique_labels
    )
    missing_labels = dict.fromkeys(
        label
        for batch in batches
        for label in _get_expected_labels(batch)
        if label not in stored_labels
    )
    if missing_labels:
        raise HopcliError(
            f"the model lacks the inputs' labels {_format_labels(missing_labels)} "
            f"(it has {_format_labels(stored_labels) or 'none'}); omit those inputs, label arrays, "
            "or put files in one subdirectory for each label"
        )


def _format_labels(labels: Collection[str]) -> str:
    """List the first MAX_LABELS_IN_ERROR of `labels`, and count the rest."""
    listed_labels = ", ".join(islice(labels, MAX_LABELS_IN_ERROR))
    omitted_count = len(labels) - MAX_LABELS_IN_ERROR
    return f"{listed_labels} and {omitted_count:,} more" if omitted_count > 0 else listed_labels


def _get_expected_labels(batch: BatchResult) -> list[str]:
    """Return each probe's own label or, for a bidirectional memory, that of its target.

    A numbered label such as T1 stands for T, unless the model has numbered labels of T itself.
    """
    model = batch.model
    target_labels = dict(zip(model.patterns.labels, model.targets.labels, strict=True))
    base_labels = target_labels.keys() - map(_remove_copy_number, target_labels)
    for label in set(batch.probes.labels) - target_labels.keys():
        if (base_label := _remove_copy_number(label)) in base_labels:
            target_labels[label] = target_labels[base_label]
    return [target_labels.get(label, label) for label in batch.probes.labels]


def _remove_copy_number(label: str) -> str | None:
    """Return the T of a `label` such as T1, or None if it is not numbered."""
    match = _NUMBERED_LABEL.fullmatch(label)
    return match["label"] if match else None


def _iter_scored_rows(batch: BatchResult) -> Iterator[Record]:
    """Return the CSV row of each probe of `batch`."""
    expected_labels = _get_expected_labels(batch)
    label_pairs = zip(expected_labels, batch.labels, strict=True)
    return iter_records(
        source=batch.probes.sources,
        truth=expected_labels,
        label=batch.labels,
        correct=(expected == actual for expected, actual in label_pairs),
        outcome=batch.outcomes,
        doubt=batch.doubts,
        confidence=batch.optional_confidences,
        model=repeat(batch.model.name),
    )


def _count_baseline_correct(name: str, batch: BatchResult) -> int:
    """Train the baseline `name` on the model's patterns, and count its correct probes."""
    model = batch.model
    classifier = train_baseline(name, model.patterns.states, model.targets.classes)
    predicted_classes = classifier.predict(batch.comparable_probes)
    predicted_labels = np.array(model.targets.unique_labels, object)[predicted_classes]
    return int((predicted_labels == np.array(_get_expected_labels(batch), object)).sum())
