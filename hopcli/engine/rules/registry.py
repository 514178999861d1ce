"""The table of storage rules and their capabilities, and `build_network`, which applies a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from hopcli.core import limits
from hopcli.core.errors import HopcliError, check_choice
from hopcli.core.patterns import Patterns
from hopcli.engine.networks.base import Network
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.engine.rules import classic
from hopcli.engine.rules.bam import train_bam_network
from hopcli.engine.rules.mpf import train_mpf_network
from hopcli.engine.rules.robust import train_robust_network
lazy from hopcli.engine.rules.custom import CustomRule

# Above these, `auto` skips `robust`, which would be slow to train or overloaded.
AUTO_ROBUST_MAX_NEURONS = 1_024
AUTO_ROBUST_MAX_PATTERNS = 16
ROBUST_MAX_PATTERNS = 64  # for a caller that needs weights, and so cannot use `dense`

type NetworkBuilder = Callable[..., Network]


@dataclass(frozen=True)
class StorageRule:
    """A storage rule and its capabilities."""

    name: str
    builder: NetworkBuilder | None  # takes the Patterns of each layer; None for explicit weights
    default_update: str = "random"  # the update schedule that its models use by default
    max_neurons: int = limits.MAX_MATRIX_NEURONS
    supports_diagonal: bool = False  # whether it accepts `keep_diagonal`
    layer_count: int = 1
    input_stage: bool = False  # whether its models preprocess their probes
    rule_for_add: str | None = None  # the rule that replaces it when patterns are added to a model


def _wrap_array_rule(function: NetworkBuilder) -> NetworkBuilder:
    """Adapt a `function` that takes each layer as a (P, N) array, so that it takes Patterns."""
    return lambda *layers, **options: function(*(layer.states for layer in layers), **options)


def _define_textbook_rule(
    name: str,
    function: NetworkBuilder,
    update: str = "random",
    max_neurons: int = limits.MAX_MATRIX_NEURONS,
) -> StorageRule:
    """Return the entry for a `function` of the `classic` module."""
    return StorageRule(
        name, _wrap_array_rule(function), update, max_neurons, supports_diagonal=True
    )


_MAX_TRAINED = limits.MAX_TRAINED_NEURONS
_BUILTIN_RULES = (
    StorageRule(
        "robust",
        train_robust_network,
        "steepest",
        _MAX_TRAINED,
        input_stage=True,
        rule_for_add="auto",
    ),
    _define_textbook_rule("hebb", classic.build_hebb_network),
    _define_textbook_rule("storkey", classic.build_storkey_network),
    _define_textbook_rule("projection", classic.build_projection_network),
    _define_textbook_rule("covariance", classic.build_covariance_network),
    StorageRule("mpf", _wrap_array_rule(train_mpf_network), max_neurons=_MAX_TRAINED),
    _define_textbook_rule("perceptron", classic.train_perceptron_network, max_neurons=_MAX_TRAINED),
    _define_textbook_rule("delta", classic.train_delta_network, max_neurons=_MAX_TRAINED),
    _define_textbook_rule(
        "widrow-hoff", classic.train_widrow_hoff_network, max_neurons=_MAX_TRAINED
    ),
    _define_textbook_rule("newhop", classic.build_newhop_network, "sync"),
    StorageRule("dense", DenseNetwork, "sync", limits.MAX_NEURONS, input_stage=True),
    StorageRule("bam", _wrap_array_rule(train_bam_network), "sync", layer_count=2),
)
RULES = frozendict({rule.name: rule for rule in _BUILTIN_RULES})
EXPLICIT_WEIGHTS_RULE = StorageRule(
    "weights", None, "sequential"
)  # the entry for a network with explicit weights
RULE_NAMES = ("auto", *RULES)
SINGLE_LAYER_RULE_NAMES = ("auto", *(rule.name for rule in _BUILTIN_RULES if rule.layer_count == 1))
CUSTOM_RULE_PLACEHOLDER = "FILE.py:NAME"  # represents a custom rule in a list of choices


def resolve_rules(rules: Iterable[Any]) -> list[str | StorageRule]:
    """Validate `rules`, and convert each function or "FILE.py:NAME" spec to a StorageRule.

    The names of built-in rules, and StorageRule objects, are returned unchanged.
    """
    resolved_rules: list[str | StorageRule] = []
    for rule in rules:
        if callable(rule) or (isinstance(rule, str) and ":" in rule):
            custom_rule = CustomRule.from_source(rule)
            name = _choose_unique_name(custom_rule.name, resolved_rules)
            rule = StorageRule(name, custom_rule, supports_diagonal=True)
        elif not isinstance(rule, StorageRule):
            check_choice("rule", rule, (*RULE_NAMES, CUSTOM_RULE_PLACEHOLDER))
        resolved_rules.append(rule)
    return resolved_rules


def _choose_unique_name(base_name: str, earlier_rules: Iterable[str | StorageRule]) -> str:
    """Return `base_name`, numbered from 2 if a built-in rule or one of `earlier_rules` has it."""
    used_names = {*RULE_NAMES, EXPLICIT_WEIGHTS_RULE.name}
    used_names.update(rule.name for rule in earlier_rules if isinstance(rule, StorageRule))
    name = base_name
    number = 2
    while name in used_names:
        name = f"{base_name}-{number}"
        number += 1
    return name


def is_portable(rule: str | StorageRule) -> bool:
    """Return whether another process can load `rule`.

    That excludes a function object, which may be defined in a notebook.
    """
    return isinstance(rule, str) or isinstance(getattr(rule.builder, "source", None), str)


def validate_rule(
    rule: str | StorageRule, neuron_count: int, keep_diagonal: bool = False, layer_count: int = 1
) -> StorageRule:
    """Return the entry for `rule`, which for "auto" is its fallback, "dense" or "bam".

    Raises HopcliError unless the rule supports `neuron_count`, `keep_diagonal` and `layer_count`,
    so that callers can fail before any training.
    """
    if isinstance(rule, StorageRule):
        name, entry = rule.name, rule
    else:
        name, entry = rule, RULES.get(rule) or RULES["dense" if layer_count == 1 else "bam"]
    if entry.layer_count != layer_count:
        raise HopcliError("`rule=bam` and `targets` require each other; give both or neither")
    hint = "use smaller patterns"
    if neuron_count <= limits.MAX_NEURONS:
        hint += ", or `rule=dense`"
    limits.check_limit(neuron_count, entry.max_neurons, f"neurons under `rule={name}`", hint)
    if keep_diagonal and not entry.supports_diagonal:
        raise HopcliError(f"`rule={name}` has no diagonal to keep; use another rule, such as hebb")
    return entry


def build_network(
    rule: Any,
    *layers: Patterns,
    keep_diagonal: bool = False,
    ties: str = "keep",
    beta: float | None = None,
    needs_weights: bool = False,
) -> tuple[StorageRule, Network]:
    """Store `layers` by `rule`, and return the rule that was applied and the network.

    `layers` holds the patterns, or the keys and the targets. `rule` is anything that
    `resolve_rules` accepts. "auto" selects `robust` if that makes every pattern stable under the
    tie rule `ties`; with `needs_weights`, it tries that on more patterns. `keep_diagonal` and
    `beta` are passed to the rule.
    """
    (rule,) = resolve_rules([rule])
    entry = validate_rule(rule, sum(layer.size for layer in layers), keep_diagonal, len(layers))
    if beta and entry.name != "dense":
        raise HopcliError("`beta` needs `rule=dense`; with other rules, recall at a `temperature`")
    patterns, targets = layers[0], layers[-1]
    if len(patterns) != len(targets):
        raise HopcliError(
            f"there are {len(patterns)} keys and {len(targets)} targets; "
            "give one target for each key, in the same order"
        )

    if (
        rule == "auto"
        and len(layers) == 1
        and not beta
        and should_try_robust(patterns, needs_weights)
    ):
        network = train_robust_network(patterns)
        if network.is_stable(patterns.states, ties).all():
            return RULES["robust"], network

    assert entry.builder
    options = {"keep_diagonal": keep_diagonal, "beta": beta}
    return entry, entry.builder(
        *layers, **{name: value for name, value in options.items() if value}
    )


def should_try_robust(patterns: Patterns, needs_weights: bool) -> bool:
    """Return whether "auto" should try the `robust` rule on `patterns`, given `needs_weights`."""
    limit = ROBUST_MAX_PATTERNS if needs_weights else AUTO_ROBUST_MAX_PATTERNS
    max_pattern_count = min(limit, patterns.size)
    if (
        patterns.fitted
        or len(patterns) > max_pattern_count
        or patterns.size > AUTO_ROBUST_MAX_NEURONS
    ):
        return False
    # With a zero diagonal, two patterns that differ in one pixel give that neuron the same field,
    # so they cannot both be stable.
    differ_in_one_pixel = patterns.compute_overlaps(patterns.states) == patterns.size - 2
    return not differ_in_one_pixel.any()
