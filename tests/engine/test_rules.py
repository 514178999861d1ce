"""The storage rules: which patterns they make stable, and their gap to the optimal decoder."""

import numpy as np
import pytest
from helpers import load_digit_set, make_random_states
from hypothesis import given, settings
from hypothesis import strategies as st

import hopcli
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES


def measure_gap_to_ceiling(model, patterns, noise, trials=6_000, raw=False):
    """Return how many percentage points `model` recalls less than the Bayes-optimal decoder.

    Weighting each result by its posterior removes most of the sampling noise.
    """
    patterns = patterns.reshape(len(patterns), -1)
    probes = hopcli.corrupt(patterns[np.arange(trials) % len(patterns)], noise, seed=11)
    overlaps = probes.astype(int) @ patterns.T
    posteriors = ((1 - noise) / noise) ** ((overlaps - overlaps.max(axis=1, keepdims=True)) / 2)
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    final_states = model.recall(probes, raw=raw).states.astype(int)
    is_recalled = final_states @ patterns.T == patterns.shape[1]
    return 100 * (posteriors.max(axis=1) - (posteriors * is_recalled).sum(axis=1)).mean()


@pytest.fixture(params=["digits", "seven-segment", "drawn"])
def digit_set(request):
    """Ten 10x10 digits, in each of three styles."""
    return load_digit_set(request.param)


def test_robust_is_a_discrete_hopfield_network_near_the_ceiling(digit_set):
    model = hopcli.store(digit_set)
    assert model.rule == "robust"
    assert np.array_equal(model.weights, model.weights.T)
    assert not model.weights.diagonal().any()
    states = digit_set.reshape(10, -1)
    assert (states * (states @ model.weights - model.thresholds) > 0).all()
    for noise, max_gap in ((0.1, 0.5), (0.2, 1), (0.3, 4)):
        assert measure_gap_to_ceiling(model, digit_set, noise) < max_gap


def test_robust_recalls_large_bitmaps_despite_few_training_steps():
    bitmaps = hopcli.read("builtin:letters").bitmaps[:10].repeat(3, 1).repeat(3, 2)
    model = hopcli.store(bitmaps, rule="robust")
    expected = np.tile(bitmaps, (10, 1, 1))
    for corruption in ({"noise": 0.3}, {"erase": 0.5}, {"occlude": 0.4}):
        states = model.recall(hopcli.corrupt(expected, seed=1, **corruption)).states
        assert (states == expected).all(axis=(1, 2)).mean() > 0.93


def test_dense_reaches_the_ceiling(digit_set):
    model = hopcli.store(digit_set, rule="dense")
    for noise in (0.1, 0.2, 0.3, 0.4):
        assert measure_gap_to_ceiling(model, digit_set, noise, raw=True) < 0.5
    for noise in (0.1, 0.2, 0.3):
        assert measure_gap_to_ceiling(model, digit_set, noise) < 1


@pytest.mark.parametrize(
    "rule",
    sorted(set(SINGLE_LAYER_RULE_NAMES) - {"hebb", "storkey", "covariance", "auto", "robust"}),
)
def test_high_capacity_rules_store_ten_digits(digit_set, rule):
    model = hopcli.store(digit_set, rule=rule)
    assert model.stable.all()
    assert model.recall(digit_set).labels == list("0123456789")
    assert rule == "dense" or np.allclose(model.weights, model.weights.T)


def test_builtin_model_recalls_the_bundled_digits_near_the_ceiling(model, digits):
    assert np.array_equal(model.patterns.bitmaps, digits)
    assert measure_gap_to_ceiling(model, digits, 0.2) < 0.5
    assert (digits[1] > 0).tolist() == [[column in (4, 5) for column in range(10)]] * 10


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    pattern_count=st.integers(1, 9),
    size=st.integers(1, 12),
    ties=st.sampled_from(["keep", "up"]),
)
def test_auto_makes_any_pattern_set_stable(seed, pattern_count, size, ties):
    patterns = make_random_states(seed, pattern_count, size)
    result = hopcli.store(patterns, ties=ties).recall(patterns)
    assert np.array_equal(result.states, patterns)
    assert not result.steps.any()


def test_auto_falls_back_to_dense_when_pairwise_weights_cannot_store_the_set(digits):
    near_duplicate = digits[:1].copy()
    near_duplicate[0, 0, 0] *= -1
    assert hopcli.store(np.vstack([digits, near_duplicate])).rule == "dense"
    assert hopcli.store(make_random_states(0, 500, 100)).rule == "dense"


@pytest.mark.parametrize("rule", SINGLE_LAYER_RULE_NAMES)
def test_duplicates_and_inverses_can_be_stored(rule):
    first, second = make_random_states(1, 2, 64)
    patterns = np.vstack([first, second, first, -second])
    result = hopcli.store(patterns, list("abcd"), rule).recall(patterns)
    assert result.labels == list("abad")
    assert result.doubts == ["ambiguous", None, "ambiguous", None]


def test_storkey_matches_the_published_recurrence():
    size = 7
    patterns = make_random_states(2, 4, size)
    expected = np.zeros((size, size))
    for pattern in patterns:
        fields = np.zeros((size, size))
        for i, j in np.ndindex(size, size):
            fields[i, j] = sum(expected[i, k] * pattern[k] for k in range(size) if k not in (i, j))
        update = np.outer(pattern, pattern) - pattern[:, None] * fields.T - fields * pattern
        expected += update / size
    model = hopcli.store(patterns, rule="storkey", keep_diagonal=True)
    assert model.weights == pytest.approx(expected)


def test_same_patterns_give_identical_model_files(digits, work_directory):
    for filename in "ab":
        hopcli.store(digits[:4]).save(filename)
    assert (work_directory / "a").read_bytes() == (work_directory / "b").read_bytes()


def test_bam_recalls_pairs_of_different_shapes_in_both_directions(digits):
    letters = hopcli.read("builtin:letters").bitmaps[:10, :, 1:9]
    forward_model = hopcli.store(digits, rule="bam", targets=letters)
    directions = ((forward_model, digits, letters), (forward_model.reversed(), letters, digits))
    for model, keys, targets in directions:
        probes = hopcli.corrupt(np.tile(keys, (20, 1, 1)), 0.1, seed=1)
        result = model.recall(probes, trajectory=True)
        assert (result.states == np.tile(targets, (20, 1, 1))).all(axis=(1, 2)).mean() > 0.9
        assert (np.diff(result.trajectory(0).energies) <= 0).all()


def test_bam_keeps_kosko_weights_for_small_pairs():
    keys = np.array([[1, -1, 1, -1, 1, -1], [1, 1, 1, -1, -1, -1]])
    values = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    model = hopcli.store(keys, targets=values)
    assert np.array_equal(model.weights[6:, :6], values.T @ keys)
    assert np.array_equal(model.recall(keys).states[:, 0], values)
    assert model.recall(keys).energies.tolist() == [-24, -24]
