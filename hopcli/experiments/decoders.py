"""The decoders that a sweep compares: recurrent networks and feed-forward baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from hopcli.api.batch_result import Outcome
from hopcli.api.model import Model
from hopcli.core.arrays import Array, flatten_bitmaps
from hopcli.core.patterns import Patterns
from hopcli.core.records import Record
from hopcli.engine.dynamics.options import RANDOM_ORDER_UPDATES, Dynamics
from hopcli.engine.rivals import Learner
from hopcli.experiments.baselines import train_baseline


class ProbeGroup(NamedTuple):
    """The rows of a batch of probes that share one seed for their dynamics."""

    rows: slice
    seed: int


class DecodedProbes(NamedTuple):
    """A decoder's results for B probes, with arrays of shape (B,)."""

    target_indices: Array  # the sweep's target that the probe ended on, or −1
    answer_indices: Array  # the model's stored pattern that is the answer, or −1
    outcome_codes: Array  # values of `Outcome`
    step_counts: Array
    has_input_stage: bool = False  # whether the input stage preprocessed the probes


class Decoder(Protocol):
    """A map from corrupted probes to stored patterns."""

    @property
    def description(self) -> Record:
        """The `rule`, `update`, `ties` and `baseline` columns of the decoder's rows."""

    @property
    def has_random_order(self) -> bool:
        """Whether the probes of a group share a random update order, and so are correlated."""

    def decode_probes(
        self, probes: Array, groups: Sequence[ProbeGroup], targets: Patterns
    ) -> DecodedProbes:
        """Decode (B, rows, columns) `probes` by `groups`, and look the results up in `targets`."""


@dataclass(frozen=True, eq=False)
class NetworkDecoder:
    """A decoder that runs `model` under `dynamics`."""

    model: Model
    dynamics: Dynamics

    @property
    def description(self) -> Record:
        return Record(
            rule=self.model.rule,
            update=self.dynamics.update,
            ties=self.dynamics.ties,
            baseline=False,
        )

    @property
    def has_random_order(self) -> bool:
        return self.dynamics.update in RANDOM_ORDER_UPDATES

    def decode_probes(
        self, probes: Array, groups: Sequence[ProbeGroup], targets: Patterns
    ) -> DecodedProbes:
        """Run the network on `probes`, once for each of the `groups` if the dynamics are random."""
        if not (self.has_random_order or self.dynamics.temperature):
            groups = [ProbeGroup(slice(None), seed=0)]
        group_results = []
        has_input_stage = False
        for group in groups:
            dynamics = replace(self.dynamics, seed=group.seed, orders=1)
            result = self.model.run_batch(Patterns.from_pixels(probes[group.rows]), dynamics)
            if targets is self.model.targets:
                target_indices = result.match_indices
            else:
                target_indices = result.run.network.neuron.match_patterns(
                    result.final_states, targets
                )
            has_input_stage |= result.estimate is not None
            has_answer = result.is_recalled
            if self.model.fitted:  # it is scored by label, and a probe without a match has none
                has_answer = has_answer & ~result.no_match
            answer_indices = np.where(has_answer, result.match_indices, -1)
            group_results.append(
                np.array([target_indices, answer_indices, result.outcome_codes, result.steps])
            )
        target_indices, answer_indices, outcome_codes, step_counts = np.hstack(group_results)
        return DecodedProbes(
            target_indices, answer_indices, outcome_codes, step_counts, has_input_stage
        )


@dataclass(frozen=True, eq=False)
class BaselineDecoder:
    """A decoder whose feed-forward `learner` predicts an index into `stored_targets`."""

    name: str
    learner: Learner
    stored_targets: Patterns
    has_random_order = False

    @classmethod
    def from_model(cls, name: str, model: Model) -> Self:
        """Train the baseline `name` on the patterns that `model` stores."""
        patterns = model.patterns
        learner = train_baseline(name, patterns.states, patterns.first_duplicate_indices)
        return cls(name, learner, model.targets)

    @property
    def description(self) -> Record:
        return Record(rule=self.name, update="feed-forward", ties=None, baseline=True)

    def decode_probes(
        self, probes: Array, groups: Sequence[ProbeGroup], targets: Patterns
    ) -> DecodedProbes:
        """Classify `probes`. Each yields a stored pattern in zero steps, whatever its group."""
        answer_indices = self.learner.predict(flatten_bitmaps(probes))
        return DecodedProbes(
            target_indices=targets.find_indices(self.stored_targets.states)[answer_indices],
            answer_indices=answer_indices,
            outcome_codes=np.full_like(answer_indices, Outcome.RECALLED),
            step_counts=np.zeros_like(answer_indices),
        )
