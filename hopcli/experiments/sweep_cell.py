"""Compute one row of a sweep: generate its probes, decode them and count the outcomes."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hopcli.api.batch_result import Outcome
from hopcli.api.model import Model
from hopcli.core.arrays import Array, RandomStream
from hopcli.core.patterns import Patterns
from hopcli.core.records import NO_ANSWER, Record, build_confusion_matrix
from hopcli.corruption.sampling import CORRUPTION_KINDS, Corruption
from hopcli.experiments.ceiling import MaximumLikelihoodDecoder
from hopcli.experiments.decoders import DecodedProbes, Decoder, ProbeGroup
from hopcli.experiments.intervals import ClusteredRate

# The columns that sum to `trials`. Recalled probes are split into "correct" and "wrong".
OUTCOME_COLUMNS = (
    "correct",
    "wrong",
    *(outcome.name.lower() for outcome in Outcome if outcome != Outcome.RECALLED),
)
# Each group has its own probes and, under a random update, its own update order.
TARGET_GROUP_COUNT = 40
MAX_GROUP_PIXELS = 500_000
MAX_TASK_PIXELS = 2_000_000


@dataclass(frozen=True)
class SweepCounts:
    """The totals of one task, which add up over the tasks of a row."""

    outcomes: Counter[str] = field(default_factory=Counter)  # keyed by OUTCOME_COLUMNS
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)  # (source, answer) labels
    correct_by_label: Counter[str] = field(default_factory=Counter)
    clustered_rate: ClusteredRate = field(default_factory=ClusteredRate)
    step_count: int = 0
    ceiling_count: float = 0.0  # the best decoder's correct answers; NaN if it is intractable
    input_stage_count: int = 0  # the tasks whose probes went through the input stage

    def __add__(self, other: SweepCounts) -> SweepCounts:
        return SweepCounts(*(value + getattr(other, name) for name, value in vars(self).items()))


@dataclass(frozen=True, eq=False)
class SweepCell:
    """One row of a sweep. Its probes do not depend on the decoder or on the other rows."""

    decoder: Decoder
    swept_kind: str
    corruption: Corruption
    sources: Patterns  # the patterns to corrupt
    targets: Patterns  # the expected results: `sources`, or a bidirectional memory's targets
    model: Model  # it labels the decoder's answers and, if it is fitted, fits the probes
    trials: int
    seed: int

    @property
    def fixed_levels(self) -> dict[str, float]:
        """The level of each kind of corruption that is not swept."""
        levels = self.corruption.levels
        return {kind: level for kind, level in levels.items() if kind != self.swept_kind}

    @property
    def task_count(self) -> int:
        return math.ceil(self.trials / self._task_size)

    def run_task(self, task_index: int) -> SweepCounts:
        """Generate and decode the probes of task `task_index`, and return their totals."""
        first_trial = task_index * self._task_size
        trial_indices = np.arange(first_trial, min(first_trial + self._task_size, self.trials))
        source_indices = self._source_order[trial_indices % len(self.sources)]
        probes, groups = self._generate_probes(first_trial, source_indices)
        is_fitted = self.model.fitted
        inputs = self.model.read(Patterns.from_pixels(probes)).pixels if is_fitted else probes
        decoded = self.decoder.decode_probes(inputs, groups, self.targets)

        is_correct = self._find_correct_probes(decoded, source_indices)
        column_indices = np.where(is_correct, 0, decoded.outcome_codes + 1)
        outcome_counts = np.bincount(column_indices, minlength=len(OUTCOME_COLUMNS))

        confusion: Counter[tuple[str, str]] = Counter()
        correct_by_label: Counter[str] = Counter()
        answer_labels = [NO_ANSWER, *self.model.targets.labels]  # shifted by one, to index −1 as 0
        distinct_rows = _count_distinct_rows(source_indices, decoded.answer_indices + 1, is_correct)
        for (source_index, answer_index, correct), count in distinct_rows:
            label = self.sources.labels[source_index]
            confusion[label, answer_labels[answer_index]] += count
            if correct:
                correct_by_label[label] += count

        classes = self.targets.classes if is_fitted else None
        best = MaximumLikelihoodDecoder(self.sources, self.corruption, classes)
        cluster_size = self._group_size if self.decoder.has_random_order else 1
        cluster_indices = np.arange(len(probes)) // cluster_size
        return SweepCounts(
            Counter(dict(zip(OUTCOME_COLUMNS, outcome_counts.tolist(), strict=True))),
            confusion,
            correct_by_label,
            ClusteredRate.from_trials(cluster_indices, is_correct),
            int(decoded.step_counts.sum()),
            best.count_correct(probes, source_indices) if best.is_tractable else math.nan,
            int(decoded.has_input_stage),
        )

    def build_row(self, results: Iterator[SweepCounts]) -> Record:
        """Sum the `results` of the tasks into a row."""
        totals = sum(results, SweepCounts())
        confusion = build_confusion_matrix(totals.confusion)
        low, high = totals.clustered_rate.compute_interval()
        ceiling = totals.ceiling_count / self.trials
        description = self.decoder.description
        return Record(
            rule=description["rule"],
            update=description["update"],
            damage=self.swept_kind,
            level=self.corruption.levels[self.swept_kind],
            fixed=self.fixed_levels,
            trials=self.trials,
            **{column: totals.outcomes[column] for column in OUTCOME_COLUMNS},
            rate=totals.outcomes["correct"] / self.trials,
            low=low,
            high=high,
            ceiling=None if math.isnan(ceiling) else ceiling,
            mean_steps=totals.step_count / self.trials,
            ties=description["ties"],
            baseline=description["baseline"],
            input_stage=totals.input_stage_count > 0,
            per_label={
                label: totals.correct_by_label[label] / sum(answer_counts.values())
                for label, answer_counts in confusion.items()
            },
            confusion=confusion,
        )

    def _find_correct_probes(self, decoded: DecodedProbes, source_indices: Array) -> Array:
        """Return (B,) booleans: whether each probe ended on the target of its source.

        A fitted model stores examples of a label, so any example with the target's label counts.
        """
        if self.model.fitted:
            answer_labels = np.array([*self.model.targets.labels, None], object)
            expected_labels = np.array(self.targets.labels, object)
            return answer_labels[decoded.answer_indices] == expected_labels[source_indices]
        expected_indices = self.targets.first_duplicate_indices[source_indices]
        is_cycle = decoded.outcome_codes == Outcome.CYCLE
        return (decoded.target_indices == expected_indices) & ~is_cycle

    @cached_property
    def _group_size(self) -> int:
        """The number of probes in a group: a multiple of the pattern count, if that fits."""
        pattern_count = len(self.sources)
        max_size = max(MAX_GROUP_PIXELS // self.sources.size, 1)
        if pattern_count > max_size:
            return min(max_size, math.ceil(self.trials / TARGET_GROUP_COUNT))
        probes_per_pattern = math.ceil(self.trials / (TARGET_GROUP_COUNT * pattern_count))
        return pattern_count * min(probes_per_pattern, max_size // pattern_count)

    @cached_property
    def _task_size(self) -> int:
        """The number of probes in a task, which is a multiple of the group size."""
        group_pixels = self._group_size * self.sources.size
        return self._group_size * max(MAX_TASK_PIXELS // group_pixels, 1)

    @cached_property
    def _source_order(self) -> Array:
        """The order in which trials cycle through the sources, shuffled in case trials are few."""
        return RandomStream.SAMPLES.create_rng(0).permutation(len(self.sources))

    def _generate_probes(
        self, first_trial: int, source_indices: Array
    ) -> tuple[Array, list[ProbeGroup]]:
        """Return corrupted copies of the sources at `source_indices`, and their groups.

        A group's random streams are keyed by the seed, the corruption and the index of its first
        trial, where the first probe is trial `first_trial`.
        """
        corruption_key: list[int] = []
        for kind, level in self.corruption.levels.items():
            corruption_key += [CORRUPTION_KINDS.index(kind), round(level * 10**9)]
        probes = []
        groups = []
        for offset in range(0, len(source_indices), self._group_size):
            rows = slice(offset, offset + self._group_size)
            stream_key = (*corruption_key, first_trial + offset)
            corruption_rng = RandomStream.CORRUPTION.create_rng(self.seed, *stream_key)
            bitmaps = self.sources.pixels[source_indices[rows]]
            probes.append(self.corruption.corrupt_bitmaps(bitmaps, corruption_rng))
            dynamics_seed = RandomStream.SAMPLES.create_rng(self.seed, *stream_key).integers(2**62)
            groups.append(ProbeGroup(rows, int(dynamics_seed)))
        return np.concatenate(probes), groups


def _count_distinct_rows(*columns: Array) -> Iterator[tuple[list[int], int]]:
    """Yield each distinct row of the small nonnegative integer `columns`, with its count."""
    sizes = [int(column.max()) + 1 for column in columns]
    codes, counts = np.unique(np.ravel_multi_index(columns, sizes), return_counts=True)
    rows = np.transpose(np.unravel_index(codes, sizes))
    return zip(rows.tolist(), counts.tolist(), strict=True)
