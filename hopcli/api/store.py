"""`hopcli.store`: build a Model from patterns, or fine-tune the model for `ocr`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import overload

from hopcli.api.inputs import PatternSource, is_array, read, to_patterns
from hopcli.api.model import Model, RuleSpec
from hopcli.core.errors import HopcliError
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback
from hopcli.core.validation import (
    validate_arguments,
    validate_callable,
    validate_flag,
    validate_ink,
    validate_list,
    validate_path,
    validate_positive,
)
from hopcli.engine.rules.registry import RULES
from hopcli.formats.generated import choose_target_seed
lazy from hopcli.api.layers import drop_blank_examples, warn_about_duplicate_patterns
lazy from hopcli.recognition.fine_tuning import fine_tune_model
lazy from hopcli.recognition.number_model import NumberModel

MAX_RULE_NAME_LENGTH = max(map(len, RULES))


@overload
def store(
    patterns: PatternSource,
    labels: Iterable[object] | None = None,
    rule: RuleSpec = "auto",
    *,
    targets: PatternSource | None = None,
    keep_diagonal: bool = False,
    fitted: bool | None = None,
    update: str | None = None,
    ties: str = "keep",
    beta: float | None = None,
    truth: None = None,
) -> Model: ...
@overload
def store(
    patterns: PatternSource,
    *,
    truth: str | PathLike[str],
    model: NumberModel | str | PathLike[str] | None = None,
    ink: str | None = None,
    progress: ProgressCallback | None = None,
) -> NumberModel: ...
@validate_arguments(
    labels=validate_list,
    keep_diagonal=validate_flag,
    fitted=validate_flag,
    beta=validate_positive,
    truth=validate_path,
    ink=validate_ink,
    progress=validate_callable,
)
def store(
    patterns: PatternSource,
    labels: Iterable[object] | None = None,
    rule: RuleSpec = "auto",
    *,
    targets: PatternSource | None = None,
    keep_diagonal: bool = False,
    fitted: bool | None = None,
    update: str | None = None,
    ties: str = "keep",
    beta: float | None = None,
    truth: str | PathLike[str] | None = None,
    model: NumberModel | str | PathLike[str] | None = None,
    ink: str | None = None,
    progress: ProgressCallback | None = None,
) -> Model | NumberModel:
    """Store patterns in a new network or, with `truth`, fine-tune a model for `hopcli.ocr`.

    Args:
        patterns: A (P, N) or (P, rows, columns) array of ±1, or anything that `hopcli.read` takes
            or returns. With `truth`, the images of numbers.
        labels: A label for each pattern, converted to a string. An array's default to "0", "1"...
        rule: The name of a storage rule, such as "hebb", "projection" or "dense"; or a function
            from (P, N) floats to (N, N) weights or to (weights, thresholds).
        targets: A target for each pattern, which makes the model a bidirectional memory.
        keep_diagonal: Whether each neuron keeps its weight on itself.
        fitted: Whether the model deskews, centers and scales its inputs. By default it does if
            the patterns were read with `fit`; an array does not record that. With True, patterns
            that were read without `fit` are fitted first, and an array is stored as it is.
        update: The model's default update schedule. By default the rule chooses it.
        ties: The model's default for a neuron with a zero field: "keep" its state, or turn "up".
        beta: The inverse temperature of the rule "dense".
        truth: A CSV file with the text of each image, in the columns `file` and `text`.
        model: With `truth`, the model to fine-tune; by default "builtin:numbers".
        ink: With `truth`, whether the digits are "dark" or "light". By default it is inferred.
        progress: With `truth`, a function that is called with the work done and the total.

    Returns:
        A Model or, with `truth`, a model for `hopcli.ocr`. Both have `save(path)`.

    Example:
        >>> import hopcli
        >>> model = hopcli.store("builtin:digits", rule="projection")
        >>> model, bool(model.stable.all())
        (<projection model of 10 10x10 patterns>, True)
    """
    if truth is not None:
        bitmap_options = {
            "labels": labels,
            "rule": None if rule == "auto" else rule,
            "targets": targets,
            "keep_diagonal": keep_diagonal or None,
            "fitted": fitted or None,
            "update": update,
            "ties": None if ties == "keep" else ties,
            "beta": beta,
        }
        _reject_options(bitmap_options, "cannot be combined with `truth`; leave it out")
        return fine_tune_model(patterns, truth=str(truth), model=model, ink=ink, progress=progress)
    fine_tuning_options = {"model": model, "ink": ink, "progress": progress}
    _reject_options(fine_tuning_options, "applies only with `truth`; give that, or leave it out")
    _reject_rule_as_labels(labels)
    layers = _build_layers(patterns, labels, targets, fitted)
    new_model = Model.from_patterns(
        rule, *layers, keep_diagonal=keep_diagonal, ties=ties, beta=beta, updates=[update]
    )
    warn_about_duplicate_patterns(new_model)
    return new_model.replace_defaults(update)


def _reject_options(options: Mapping[str, object], reason: str) -> None:
    """Raise an error with `reason` for the first of `options` that is not None."""
    for name, value in options.items():
        if value is not None:
            raise HopcliError(f"`{name}` {reason}")


def _reject_rule_as_labels(labels: Iterable[object] | None) -> None:
    """Raise if `labels` are the letters of a rule's name, as after `store(patterns, "hebb")`."""
    if isinstance(labels, list) and len(labels) <= MAX_RULE_NAME_LENGTH:
        name = "".join(map(str, labels))
        if name in RULES and len(name) == len(labels):
            raise HopcliError(f"the second argument is the labels; write rule={name!r}")


def _build_layers(
    source: PatternSource,
    labels: Iterable[object] | None,
    targets: PatternSource | None,
    fitted: bool | None,
) -> list[Patterns]:
    """Return the validated patterns of `source`, followed by any `targets`."""
    patterns = to_patterns(source, labels)
    if fitted and not (patterns.fitted or is_array(source)):
        patterns = to_patterns(read(source, fit=patterns.shape), patterns.labels)
    if fitted is not None:
        patterns = replace(patterns, fitted=fitted)
    if targets is None:
        return [drop_blank_examples(patterns)]
    if not (is_array(targets) or isinstance(targets, Patterns)):
        targets = read(targets, seed=choose_target_seed(patterns.sources))
    return [patterns, to_patterns(targets, array_labels=patterns.labels)]
