"""Measure how stable a model's stored patterns are, and how well they are separated."""

from typing import Any

import numpy as np

from hopcli.api.model import Model
from hopcli.core.arrays import Array, RandomStream, map_chunks
from hopcli.core.patterns import Patterns
from hopcli.core.records import ProgressCallback, Record
from hopcli.corruption.input_stage import MIN_DISCRIMINABLE_PIXELS
from hopcli.corruption.sampling import flip_pixels
from hopcli.engine.dynamics.options import Dynamics
from hopcli.engine.rules.registry import AUTO_ROBUST_MAX_NEURONS
from hopcli.engine.run import run_network

TRIAL_NOISE = 0.3
TRIAL_PIXELS = 400_000  # in all probes of the comparison with `dense`
CLOSEST_PAIR_COUNT = 5
MAX_COMPARED_PATTERNS = 5_000  # Only the first patterns are compared with each other.
DEFAULT_SAMPLE_COUNT = 2_000


def inspect_model(
    model: Model,
    *,
    basins: bool = False,
    attractors: bool = False,
    samples: int = DEFAULT_SAMPLE_COUNT,
    progress: ProgressCallback | None = None,
    **dynamics_options: Any,
) -> Record:
    """Return the report on `model` that `hopcli inspect --json` prints.

    `basins` adds each pattern's basin radius, and reports to `progress`. `attractors` adds the
    result of `Model.attractors(samples)`. Both run the network with `dynamics_options`.
    """
    network = model.network
    report = Record(
        model.build_summary(),
        load=len(model.patterns) / network.size,
        symmetric=network.weights.symmetric if network.weights else None,
        closest=find_closest_pairs(model.patterns),
    )
    for pattern, margin in zip(report.patterns, compute_margins(model), strict=True):
        pattern["margin"] = margin
    if basins:
        radii = model.basins(progress=progress, **dynamics_options)
        for pattern, radius in zip(report.patterns, radii, strict=True):
            pattern["radius"] = int(radius)
    if attractors:
        report |= model.attractors(samples, **dynamics_options)
    return report


def compute_margins(model: Model) -> list[float | None]:
    """Return each stored pattern's minimum of sᵢhᵢ; below 0, a neuron would flip.

    The margins are None if `model` has no weight matrix.
    """
    if not model.network.weights:
        return [None] * len(model.patterns)
    network = model.network.pairwise_network

    def compute_chunk_margins(states: Array) -> Array:
        return (states * network.compute_fields(states)).min(axis=1)

    return map_chunks(compute_chunk_margins, model.stored_states).tolist()


def find_closest_pairs(patterns: Patterns) -> list[Record]:
    """Return the pairs of differently labeled `patterns` with the smallest Hamming distances."""
    compared = patterns[:MAX_COMPARED_PATTERNS]
    distances = (compared.size - compared.compute_overlaps(compared.states)) / 2
    lower_triangle = np.tri(len(compared), dtype=bool)  # Excluding it counts each pair once.
    same_label = compared.classes[:, None] == compared.classes
    distances[lower_triangle | same_label] = np.inf
    pairs: list[Record] = []
    while len(pairs) < CLOSEST_PAIR_COUNT and np.isfinite(distances.min(initial=np.inf)):
        row, column = divmod(int(distances.argmin()), len(compared))
        labels = [compared.labels[row], compared.labels[column]]
        pairs.append(Record(labels=labels, distance=int(distances[row, column])))
        distances[row, column] = np.inf
    return pairs


def find_unstable_labels(model: Model) -> list[str]:
    """Return the label of each stored pattern that is not stable under `model`."""
    return [
        label for label, is_stable in zip(model.labels, model.stable, strict=True) if not is_stable
    ]


def suggest_stable_rule(model: Model) -> str | None:
    """Return a storage rule under which all of the patterns of `model` would be stable.

    That is "projection" if a trial confirms it, and otherwise "dense". The result is None unless
    `model` is a single layer whose weights come from a built-in rule.
    """
    if not (model.storage_rule.builder and model.network.weights) or model.is_bidirectional:
        return None
    patterns = model.patterns
    can_try_projection = len(patterns) < patterns.size <= AUTO_ROBUST_MAX_NEURONS
    if (
        can_try_projection
        and Model.from_patterns("projection", patterns, ties=model.ties).stable.all()
    ):
        return "projection"
    return "dense"


def measure_dense_advantage(model: Model) -> float:
    """Return how much higher the recall rate of `dense` is than that of `model`, at TRIAL_NOISE.

    It is 0 unless `model` is a `robust` one whose bitmaps are large enough for that much noise.
    """
    patterns = model.patterns
    if model.rule != "robust" or patterns.size < MIN_DISCRIMINABLE_PIXELS:
        return 0.0
    rng = RandomStream.SAMPLES.create_rng(0)
    source_indices = rng.integers(len(patterns), size=TRIAL_PIXELS // patterns.size)
    probes = flip_pixels(patterns.states[source_indices], TRIAL_NOISE, rng)
    final_states = run_network(model.network, probes, Dynamics(update="steepest")).states
    expected_indices = patterns.first_duplicate_indices[source_indices]
    # A dense memory converges to the nearest pattern.
    dense_rate = (patterns.compute_overlaps(probes).argmax(axis=1) == expected_indices).mean()
    return float(dense_rate - (patterns.find_indices(final_states) == expected_indices).mean())
