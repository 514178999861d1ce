"""Prepare the patterns that a model will store, and warn about those that it cannot recall."""

from collections.abc import Iterable, Sequence
from itertools import compress, count, islice

import numpy as np

from hopcli.api.inputs import PatternSource, is_array, to_patterns
from hopcli.api.model_base import ModelBase
from hopcli.api.probes import convert_probes
from hopcli.core.errors import emit_warning
from hopcli.core.patterns import Patterns
from hopcli.core.text import summarize_names
from hopcli.formats.generated import choose_target_seed, is_random_spec
from hopcli.formats.sources import IN_MEMORY_NAME


def drop_blank_examples(examples: Patterns) -> Patterns:
    """Drop the fitted `examples` that have no foreground, unless most of their label's are blank.

    Such an example would attract every blank probe to its label.
    """
    if not examples.fitted:
        return examples
    classes = examples.classes
    is_blank = examples.states.max(axis=1) < 0
    is_blank_class = 2 * np.bincount(classes, is_blank) >= np.bincount(classes)
    is_dropped = is_blank & ~is_blank_class[classes]
    if not is_dropped.any():
        return examples
    sources = list(compress(examples.sources, is_dropped))
    emit_warning(f"Skipped, since no foreground was found: {summarize_names(sources)}.")
    return examples[~is_dropped]


def extend_layers(
    model: ModelBase,
    patterns: PatternSource,
    labels: Iterable[object] | None,
    targets: PatternSource | None,
) -> list[Patterns]:
    """Return the layers of `model`, with `patterns` and any `targets` appended."""
    old_count = len(model.patterns)
    all_patterns = _append_patterns(model, patterns, labels)
    if targets is None:
        layers = [drop_blank_examples(all_patterns)]
    else:
        target_labels = all_patterns.labels[old_count:] if is_array(targets) else None
        seed = choose_target_seed(all_patterns.sources[old_count:])
        all_targets = _append_patterns(model.reversed(), targets, target_labels, seed)
        layers = [all_patterns, all_targets]
    _warn_about_repeated_patterns(layers, old_count)
    return layers


def warn_about_duplicate_patterns(model: ModelBase) -> None:
    """Warn if `model` has one bitmap under two labels, since the later is never the answer."""
    patterns = model.patterns
    classes = model.targets.classes
    original_indices = patterns.first_duplicate_indices
    duplicate_indices = np.flatnonzero(classes != classes[original_indices]).tolist()
    if not duplicate_indices:
        return
    has_unique_labels = len(patterns.unique_labels) == len(patterns)
    names = patterns.labels if has_unique_labels else patterns.sources
    index, *other_indices = duplicate_indices
    original = names[int(original_indices[index])]
    others = f" (nor can {len(other_indices):,} more)" if other_indices else ""
    emit_warning(
        f"{names[index]} has the same bitmap as {original}, so it cannot be recalled{others}."
    )


def _append_patterns(
    model: ModelBase, source: PatternSource, labels: Iterable[object] | None, seed: int = 0
) -> Patterns:
    """Append `source` to the patterns of `model`. Unnamed patterns get the next unused numbers.

    `seed` is that of a "random:P" input.
    """
    new_patterns, _ = convert_probes(model, source, seed=seed)
    if labels is None and all(map(_is_unnamed, new_patterns.sources)):
        used_labels = set(model.patterns.labels)
        numbers = (n for n in count(len(model.patterns)) if str(n) not in used_labels)
        labels = islice(numbers, len(new_patterns))
    return Patterns.concatenate_batches([model.patterns, to_patterns(new_patterns, labels)])


def _is_unnamed(source: str) -> bool:
    """Return whether `source` is an array, an in-memory image or a random pattern."""
    return source in ("", IN_MEMORY_NAME) or is_random_spec(source)


def _warn_about_repeated_patterns(layers: Sequence[Patterns], old_count: int) -> None:
    """Warn about new patterns that equal one of the first `old_count` and have its label."""
    patterns = layers[0]
    classes = layers[-1].classes
    original_indices = patterns.first_duplicate_indices
    is_repeated = (original_indices < old_count) & (classes == classes[original_indices])
    if sources := list(compress(patterns.sources[old_count:], is_repeated[old_count:])):
        hint = " Another `seed` gives new patterns." if is_random_spec(sources[0]) else ""
        emit_warning(f"Already in the model, so stored twice: {summarize_names(sources)}.{hint}")
