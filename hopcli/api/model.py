"""The Model: build a network from patterns, run it on probes and analyze its dynamics."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from numpy.typing import ArrayLike

from hopcli.api.inputs import PatternSource
from hopcli.api.model_base import ModelBase
from hopcli.api.probes import convert_probes, rescale_to_states
from hopcli.core.arrays import Array, make_read_only
from hopcli.core.errors import HopcliError, emit_warning
from hopcli.core.patterns import Patterns
from hopcli.core.records import MIN_CONFIDENCE, ProgressCallback, Record, iter_records
from hopcli.core.threads import limit_threads, single_threaded_blas
from hopcli.core.validation import (
    validate_arguments,
    validate_callable,
    validate_count,
    validate_flag,
    validate_fraction,
    validate_job_count,
    validate_list,
    validate_positive,
)
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.engine.rules import registry
lazy from hopcli.api.attractors import AttractorResult, find_attractors
lazy from hopcli.api.basins import measure_basin_radii
lazy from hopcli.api.batch_result import BatchResult
lazy from hopcli.api.layers import extend_layers, warn_about_duplicate_patterns
lazy from hopcli.api.notebook import render_model_html
lazy from hopcli.api.result import RecallResult
lazy from hopcli.fitted.network import FittedNetwork

# A rule's name, or a function from (P, N) floats to weights or to (weights, thresholds).
type RuleSpec = str | Callable[[Array], ArrayLike | tuple[ArrayLike, ArrayLike]]

MAX_LISTED_LABELS = 100  # the most labels that one message lists
PAIRWISE_UPDATES = ("steepest", "continuous")  # these need a weight matrix


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelBase):
    """An immutable network with its stored patterns and its default dynamics.

    `hopcli.store`, `hopcli.load` and `hopcli.from_weights` create one.
    """

    @classmethod
    @validate_arguments(keep_diagonal=validate_flag, beta=validate_positive)
    def from_patterns(
        cls,
        rule: RuleSpec | registry.StorageRule,
        *layers: Patterns,
        keep_diagonal: bool = False,
        ties: str = "keep",
        beta: float | None = None,
        updates: Sequence[str | None] = (),
        needs_weights: bool = False,
    ) -> Self:
        """Store `layers`, which are the patterns and any targets, with `rule`.

        `updates` are those that the model must support, and `needs_weights` says that it must have
        a weight matrix. Both restrict what the rule "auto" chooses.
        """
        needs_weights |= any(update in PAIRWISE_UPDATES for update in updates)
        patterns = layers[0]
        with single_threaded_blas:  # so that the weights do not depend on the number of threads
            chosen_rule, network = registry.build_network(
                rule,
                *layers,
                keep_diagonal=keep_diagonal,
                ties=ties,
                beta=beta,
                needs_weights=needs_weights,
            )
            if patterns.fitted and isinstance(network, DenseNetwork):
                network = replace(FittedNetwork.from_patterns(patterns), beta=beta)
        return cls(
            rule=chosen_rule.name,
            network=network,
            patterns=patterns,
            targets=layers[-1],
            keep_diagonal=keep_diagonal,
            update=chosen_rule.default_update,
            ties=ties,
            input_stage=chosen_rule.input_stage,
        )

    def _repr_html_(self) -> str:
        return render_model_html(self, self.stable)

    @cached_property
    def stable(self) -> Array:
        """The (P,) flags of the stored patterns that are stable."""
        if not self.network.neuron.graded:
            return make_read_only(self.network.is_stable(self.stored_states, self.ties))
        # Graded neurons converge near a pattern and not on it, so the network has to run.
        batch = self.run_batch(self.patterns, self.resolve_dynamics(raw=True))
        return make_read_only(
            batch.is_recalled
            & (batch.match_indices == self.patterns.find_indices(self.stored_states))
        )

    def build_summary(self) -> Record:
        """Return the record that `hopcli store --json` prints."""
        return Record(
            rule=self.rule,
            shape=list(self.shape),
            update=self.update,
            ties=self.ties,
            fit=self.fitted,
            patterns=list(iter_records(label=self.labels, stable=self.stable.tolist())),
        )

    # `resolve_dynamics` validates the remaining options, here and in `attractors` and `basins`.
    @validate_arguments(
        trajectory=validate_flag, min_confidence=validate_fraction, jobs=validate_job_count
    )
    def recall(
        self,
        probes: PatternSource,
        update: str | None = None,
        seed: int = 0,
        *,
        trajectory: bool = False,
        ties: str | None = None,
        order: Sequence[int] | None = None,
        max_steps: int | None = None,
        temperature: float = 0.0,
        anneal: bool = False,
        gain: float | None = None,
        raw: bool = False,
        clamp: bool = False,
        orders: int | None = None,
        min_confidence: float = MIN_CONFIDENCE,
        jobs: int | None = None,
    ) -> RecallResult:
        """Run the network from each probe until it converges, cycles or reaches `max_steps`.

        Args:
            probes: A (B, N) or (B, rows, columns) array of ±1, a single probe, or anything that
                `read` takes or returns. NaN is an unknown pixel, and so is 0 beside a −1.
            update: The update schedule: "steepest", "random", "sequential", "single", "sync" or
                "continuous". By default it is the model's.
            seed: The seed of random update orders, of thermal noise and of "random:P" inputs.
            trajectory: Whether to keep the state of every step, for `RecallResult.trajectory`.
            ties: On a zero field a neuron keeps its state ("keep") or turns on ("up"). By default
                it is the model's rule.
            order: The neuron indices, counted from 0, in the order of a "sequential" pass.
            max_steps: The step limit. The default depends on `update`.
            temperature: The temperature of stochastic neurons; at 0 they are deterministic.
            anneal: Whether to cool from `temperature` to 0.
            gain: The slope of the sigmoid in the "continuous" update.
            raw: Whether to skip the input stage. Probes may then lie between −1 and 1.
            clamp: Whether to hold the known pixels, so that only unknown ones change.
            orders: The number of random update orders to distribute the probes among. By default
                distinct probes share one.
            min_confidence: The confidence below which an answer is "ambiguous".
            jobs: The most threads that share a large batch. By default up to four are used.

        Returns:
            The final state, label, outcome and confidence of each probe.

        Example:
            >>> import hopcli
            >>> model = hopcli.store([[1, 1, -1, -1, 1], [1, -1, 1, -1, -1]], ["a", "b"], "hebb")
            >>> result = model.recall([1, -1, -1, -1, 1], "sequential")
            >>> result.labels, result.states.tolist()
            (['a'], [1, 1, -1, -1, 1])
        """
        dynamics = self.resolve_dynamics(
            update,
            ties=ties,
            seed=seed,
            order=order,
            max_steps=max_steps,
            temperature=temperature,
            anneal=anneal,
            gain=gain,
            raw=raw,
            clamp=clamp,
            orders=orders,
        )
        with limit_threads(jobs):
            patterns, layout = convert_probes(self, probes, dynamics.raw, dynamics.seed)
            batch = self.run_batch(patterns, dynamics, trajectory)
        batch = replace(batch, layout=layout, min_confidence=min_confidence, jobs=jobs)
        return RecallResult.from_batch(batch)

    def run_batch(
        self,
        probes: Patterns,
        dynamics: Dynamics,
        trajectory: bool = False,
        progress: ProgressCallback | None = None,
    ) -> BatchResult:
        """Run `dynamics` from `probes`, which must already have the model's shape."""
        probes = rescale_to_states(self, probes)
        return BatchResult.from_probes(self, probes, dynamics, trajectory, progress)

    @validate_arguments()
    def energy(self, states: PatternSource) -> Array:
        """Compute the energy of each state.

        Args:
            states: Anything that `recall` takes as probes, with values from −1 to 1. In a
                bidirectional memory, the other layer is blank.

        Returns:
            The (B,) energies.

        Example:
            >>> import hopcli
            >>> hopcli.from_weights([[0, 1], [1, 0]]).energy([[1, 1], [1, -1]]).tolist()
            [-1.0, 1.0]
        """
        network = self.network.resolve_dynamics(self.resolve_dynamics())
        probes, _ = convert_probes(self, states, allow_fractions=True)
        return network.compute_energy(self.embed_probes(rescale_to_states(self, probes).states))

    @validate_arguments(labels=validate_list, keep_diagonal=validate_flag, beta=validate_positive)
    def add(
        self,
        patterns: PatternSource,
        labels: Iterable[object] | None = None,
        rule: RuleSpec | None = None,
        *,
        targets: PatternSource | None = None,
        keep_diagonal: bool = False,
        update: str | None = None,
        ties: str | None = None,
        beta: float | None = None,
    ) -> Model:
        """Store more patterns, with the same result as storing all of them at once.

        Args:
            patterns: The new patterns, in any form that `recall` takes.
            labels: A label for each new pattern. By default, arrays get the next unused numbers.
            rule: The storage rule, by default the model's. A custom rule must be given again.
            targets: A target for each new pattern; required for a bidirectional memory only.
            keep_diagonal, update, ties, beta: As in `hopcli.store`; by default the model's.

        Returns:
            A new model. This one is unchanged.

        Example:
            >>> import hopcli
            >>> hopcli.store("builtin:digits/1", rule="hebb").add("builtin:letters/A").labels
            ['1', 'A']
        """
        self.check_stores_bitmaps("adding patterns")
        if rule is None and not self.has_builtin_rule:
            if self.rule == registry.EXPLICIT_WEIGHTS_RULE.name:
                raise HopcliError("patterns cannot be added to given weights; store a new model")
            raise HopcliError(
                f"the model has the weights of {self.rule}, not its code; give `rule` again"
            )
        if self.is_bidirectional == (targets is None):
            raise HopcliError("give `targets` if the model is bidirectional, and only then")
        layers = extend_layers(self, patterns, labels, targets)
        if self.fitted and (
            new_labels := layers[0].unique_labels[len(self.patterns.unique_labels) :]
        ):
            listed_labels = ", ".join(new_labels[:MAX_LISTED_LABELS])
            emit_warning(f"New labels: {listed_labels}. A subdirectory's name labels its images.")
        (new_rule,) = registry.resolve_rules([rule or self.storage_rule.rule_for_add or self.rule])
        neuron_count = sum(layer.size for layer in layers)
        entry = registry.validate_rule(new_rule, neuron_count, layer_count=len(layers))
        model = Model.from_patterns(
            new_rule,
            *layers,
            keep_diagonal=keep_diagonal or (self.keep_diagonal and entry.supports_diagonal),
            ties=ties or self.ties,
            beta=beta or (self.beta if rule in (None, "dense") else None),
            updates=[update],
        )
        warn_about_duplicate_patterns(model)
        inherited_update = self.update if model.rule == self.rule else None
        return model.replace_defaults(update or inherited_update)

    @validate_arguments(samples=validate_count)
    def attractors(
        self,
        samples: int = 2_000,
        update: str | None = None,
        *,
        ties: str | None = None,
        seed: int = 0,
        order: Sequence[int] | None = None,
        max_steps: int | None = None,
        temperature: float = 0.0,
        anneal: bool = False,
        gain: float | None = None,
        raw: bool = False,
        clamp: bool = False,
        orders: int | None = None,
    ) -> AttractorResult:
        """Find the attractors by running from every state or, above 20 neurons, from a sample.

        Args:
            samples: The number of random starting states, above 20 neurons.
            update: The update schedule. By default the model's, with "sequential" for "random".
            ties, seed, order, max_steps, gain, raw, orders: As in `recall`.
            temperature, anneal, clamp: These must be off, since attractors are undefined with them.

        Returns:
            A record with the keys that `hopcli inspect --attractors` adds to its JSON.

        Example:
            >>> import hopcli
            >>> result = hopcli.store([[1, -1, 1]], rule="hebb").attractors()
            >>> sorted((attractor.kind, attractor.basin) for attractor in result.attractors)
            [('inverted', 4), ('stored', 4)]
        """
        self.check_stores_bitmaps("`attractors`")
        model = self.merge_layers()
        dynamics = model.resolve_dynamics(
            update,
            ties=ties,
            seed=seed,
            order=order,
            max_steps=max_steps,
            temperature=temperature,
            anneal=anneal,
            gain=gain,
            raw=raw,
            clamp=clamp,
            orders=orders,
        )
        if update is None and dynamics.update == "random":
            dynamics = replace(dynamics, update="sequential")
        return find_attractors(model.network, model.patterns, dynamics, samples)

    @validate_arguments(progress=validate_callable)
    def basins(
        self,
        update: str | None = None,
        *,
        ties: str | None = None,
        seed: int = 0,
        order: Sequence[int] | None = None,
        max_steps: int | None = None,
        temperature: float = 0.0,
        anneal: bool = False,
        gain: float | None = None,
        raw: bool = False,
        clamp: bool = False,
        orders: int | None = None,
        progress: ProgressCallback | None = None,
    ) -> Array:
        """Measure each pattern's basin radius: the most flips at which half the probes recover.

        Args:
            update, ties, seed, order, max_steps, anneal, gain, raw, orders: As in `recall`.
            temperature: As in `recall`, but only with `anneal`, since the probes must converge.
            clamp: This must be off, since the probes must be free to change.
            progress: A function that is called with the work done and the total.

        Returns:
            The (P,) integer radii.

        Example:
            >>> import hopcli
            >>> hopcli.store([[1, -1, 1, -1, 1]], rule="hebb").basins().tolist()
            [2]
        """
        dynamics = self.resolve_dynamics(
            update,
            ties=ties,
            seed=seed,
            order=order,
            max_steps=max_steps,
            temperature=temperature,
            anneal=anneal,
            gain=gain,
            raw=raw,
            clamp=clamp,
            orders=orders,
        )
        return measure_basin_radii(self, dynamics, progress)
