"""What a model holds and its default dynamics: everything that needs no run of the network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from hopcli.api.inputs import InputOptions, PatternSource
from hopcli.api.preprocessing import FittingPreprocessor, Preprocessor, SamplingPreprocessor
from hopcli.core.arrays import Array, Shape, format_shape, make_read_only
from hopcli.core.patterns import Patterns, join_layer_states
from hopcli.core.validation import (
    DYNAMICS_VALIDATORS,
    INPUT_VALIDATORS,
    Validator,
    validate_arguments,
    validate_integer,
    validate_nonnegative,
    validate_path,
)
from hopcli.engine.confidence import ConfidenceEstimator
from hopcli.engine.dynamics.options import THERMAL_UPDATES, Dynamics
from hopcli.engine.networks.base import Network
from hopcli.engine.rules import registry
from hopcli.fitted import FIT_VERSION
from hopcli.formats import model_file
lazy from hopcli.charts import plots

MAX_ORDERS = 1_000
# The keywords of `resolve_dynamics`, except `update` and `ties`, which Dynamics checks itself.
RUN_VALIDATORS = frozendict[str, Validator](
    **DYNAMICS_VALIDATORS,
    seed=validate_integer,
    temperature=validate_nonnegative,
    orders=partial(validate_integer, minimum=1, maximum=MAX_ORDERS),
)


@dataclass(frozen=True, eq=False, repr=False)
class ModelBase:
    """A network, its stored patterns and its defaults. Results refer to it; `Model` runs it."""

    rule: str
    network: Network
    patterns: Patterns
    targets: Patterns  # the expected final states: `patterns` itself, unless it is bidirectional
    keep_diagonal: bool = False
    update: str = "sync"
    ties: str = "keep"
    name: str = "model"
    input_stage: bool = False
    # Whether an array of probes goes through `preprocessor`, or else must have `shape`.
    converts_arrays: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.patterns.pixels.flags.writeable = False
        self.targets.pixels.flags.writeable = False

    def __repr__(self) -> str:
        return f"<{self.rule} model of {len(self.patterns):,} {format_shape(self.shape)} patterns>"

    @property
    def shape(self) -> Shape:
        """The (rows, columns) of one pattern."""
        return self.patterns.shape

    @property
    def labels(self) -> list[str]:
        """The label of each stored pattern."""
        return list(self.patterns.labels)

    @property
    def fitted(self) -> bool:
        """Whether inputs are deskewed, centered and scaled as the stored patterns were."""
        return self.patterns.fitted

    @property
    def is_bidirectional(self) -> bool:
        """Whether the model is a bidirectional memory, which pairs each pattern with a target."""
        return self.targets is not self.patterns

    @property
    def storage_rule(self) -> registry.StorageRule:
        """The built-in storage rule, or `EXPLICIT` for given weights and for a custom rule."""
        return registry.RULES.get(self.rule, registry.EXPLICIT_WEIGHTS_RULE)

    @property
    def has_builtin_rule(self) -> bool:
        """Whether hopcli can compute the network again from the patterns."""
        return self.storage_rule.builder is not None

    @property
    def beta(self) -> float | None:
        """The inverse temperature of a dense memory, if one was given."""
        return getattr(self.network, "beta", None)

    @property
    def weights(self) -> Array:
        """The (N, N) weights, where [i, j] is the weight into neuron i from neuron j."""
        return make_read_only(self.network.pairwise_network.weights.matrix)

    @property
    def thresholds(self) -> Array:
        """The (N,) thresholds of the neurons."""
        return make_read_only(self.network.pairwise_network.thresholds)

    @property
    def inputs(self) -> Array:
        """The (N,) constant external inputs of the neurons."""
        return make_read_only(self.network.pairwise_network.inputs)

    @cached_property
    def stored_states(self) -> Array:
        """The (P, N) states of the whole network that should be stable."""
        return join_layer_states(self.patterns, self.targets)

    @property
    def archived_layers(self) -> list[Patterns]:
        """The patterns, and any targets, as the model file holds them."""
        return [self.patterns, self.targets] if self.is_bidirectional else [self.patterns]

    @cached_property
    def confidence_estimator(self) -> ConfidenceEstimator | None:
        """The source of confidences and of the input stage; None without stored patterns."""
        if not len(self.patterns):
            return None
        return self.network.create_confidence_estimator(self.patterns, self.targets.classes)

    @property
    def preprocessor(self) -> Preprocessor:
        """The conversion of inputs. A network given by its weights accepts any real numbers."""
        if self.fitted:
            return FittingPreprocessor(self.shape)
        return SamplingPreprocessor(
            self.patterns, self.network.neuron, accepts_any_real=not self.has_builtin_rule
        )

    @validate_arguments(**INPUT_VALIDATORS, seed=validate_integer)
    def read(
        self,
        *inputs: PatternSource,
        shape: Shape | None = None,
        ink: str | None = None,
        select: Sequence[int] | None = None,
        seed: int = 0,
    ) -> Patterns:
        """Read inputs as this model takes them: in its shape, and fitted if the model is.

        Args:
            *inputs: Anything that `hopcli.read` takes.
            shape: The (rows, columns) of one pattern in the inputs.
            ink: "dark" or "light": which pixels are the foreground. By default it is inferred.
            select: The indices of the patterns to keep, counted from 0 across all inputs.
            seed: The seed of "random:P" inputs.

        Returns:
            The patterns, in the model's shape.

        Example:
            >>> import hopcli
            >>> reader = hopcli.load("builtin:reader")
            >>> reader.read("builtin:digits/3").shape == reader.shape
            True
        """
        options = InputOptions.from_inputs(*inputs, shape=shape, ink=ink, select=select, seed=seed)
        return options.read_for_model(self.preprocessor)

    def reversed(self) -> Self:
        """Swap the layers of a bidirectional memory, which is a model with the rule "bam".

        Returns:
            A model that takes the targets as probes and recalls the patterns.

        Example:
            >>> import hopcli
            >>> model = hopcli.store([[1, -1, 1]], ["a"], targets=[[-1, 1]])
            >>> model.reversed().recall([-1, 1]).states.tolist()
            [[[1, -1, 1]]]
        """
        return replace(
            self,
            network=self.network.reverse_layers(),
            patterns=self.targets,
            targets=self.patterns,
            name=f"{self.name} (reversed)",
        )

    def check_stores_bitmaps(self, operation: str) -> None:
        """Raise HopcliError if `operation` cannot use the stored patterns as probes."""

    def embed_probes(self, probes: Array) -> Array:
        """Return the whole network's states for the (B, N) `probes`, without the input stage."""
        return self.network.embed_probes(probes)

    def merge_layers(self) -> Self:
        """Return a bidirectional memory as the equivalent one-layer model, and any other as is."""
        if not self.is_bidirectional:
            return self
        pairs = Patterns(self.stored_states[:, None], self.labels)
        return replace(
            self,
            network=self.network.pairwise_network,
            patterns=pairs,
            targets=pairs,
            update="sequential",
        )

    @validate_arguments(path=validate_path)
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model atomically to a file that `hopcli.load` reads.

        Args:
            path: The .npz file to write. Any existing file is replaced.

        Example:
            >>> import hopcli
            >>> hopcli.store("builtin:digits", rule="hebb").save("digits.npz")
            >>> hopcli.load("digits.npz")
            <hebb model of 10 10x10 patterns>
        """
        header, arrays = self.network.to_archive()
        header |= {
            "rule": self.rule,
            "update": self.update,
            "ties": self.ties,
            "keep_diagonal": self.keep_diagonal,
            "input_stage": self.input_stage,
        }
        if not self.has_builtin_rule:  # so that no name in a file can refer to code
            header |= {"rule": registry.EXPLICIT_WEIGHTS_RULE.name, "own_rule": self.rule}
        header["fit"] = FIT_VERSION if self.fitted else None
        model_file.write_model(
            model_file.ModelArchive(header, arrays, self.archived_layers), Path(path)
        )

    def plot(self, ax: Axes | Figure | None = None) -> Axes:
        """Plot the weight matrix, as `hopcli inspect --plot` does. This needs the `plot` extra.

        Args:
            ax: The matplotlib axes or figure to draw on. By default a figure is created.

        Returns:
            The axes.

        Example:
            >>> import hopcli
            >>> axes = hopcli.load("builtin:digits").plot()
        """
        return plots.plot_weights(ax, self.weights)

    def replace_defaults(self, update: str | None = None, ties: str | None = None) -> Self:
        """Return a copy whose default `update` and `ties` are replaced by those that are given."""
        dynamics = self.resolve_dynamics(update, ties=ties)
        return replace(self, update=dynamics.update, ties=dynamics.ties)

    @validate_arguments(**RUN_VALIDATORS)
    def resolve_dynamics(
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
    ) -> Dynamics:
        """Validate the options of `Model.recall` for this network, and fill in its defaults.

        Without an `update`, one is chosen that supports `order`, `gain` or `temperature`.
        """
        if update is None:
            if order is not None:
                update = "sequential"
            elif gain is not None:
                update = "continuous"
            elif temperature and self.update not in THERMAL_UPDATES:
                update = "random"
            else:
                update = self.update
        dynamics = Dynamics(
            update=update,
            ties=self.ties if ties is None else ties,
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
        self.network.resolve_dynamics(dynamics)  # raises if the network does not support them
        return dynamics
