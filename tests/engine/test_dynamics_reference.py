"""Compare the engine's trajectories and energies with the reference implementation."""

import numpy as np
import pytest
import reference
from helpers import make_random_states
from hypothesis import assume, example, given
from hypothesis import strategies as st

import hopcli
from hopcli.engine.dynamics.steepest import MAX_PACKED_NEURONS

DETERMINISTIC_UPDATES = ("steepest", "sequential", "sync")
seeds = st.integers(0, 2**32)
tie_rules = st.sampled_from(["keep", "up"])


def make_integer_network(seed, size, symmetric):
    """Return weights, thresholds and inputs that are small integers, so that ties are common."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(-2, 3, (size, size))
    if symmetric:
        weights = np.triu(weights, 1) + np.triu(weights, 1).T
    return weights, rng.integers(-1, 2, size), rng.integers(-1, 2, size)


def assert_matches_reference(model, weights, bias, probes, update, ties, order=None, off_value=-1):
    result = model.recall(probes, update, ties=ties, order=order, trajectory=True)
    for index, probe in enumerate(probes.tolist()):
        states, period = reference.compute_trajectory(
            weights.tolist(), bias.tolist(), probe, update, ties, order, off_value
        )
        assert result.trajectory(index).states.reshape(len(states), -1).tolist() == states
        assert result.states[index].tolist() == states[-1]
        assert (result.steps[index], result.periods[index]) == (len(states) - 1, period)
        assert (result.outcomes[index] == "cycle") == bool(period)


@pytest.mark.parametrize("update", DETERMINISTIC_UPDATES)
@given(
    seed=seeds,
    size=st.integers(1, 9),
    symmetric=st.booleans(),
    ties=tie_rules,
    binary=st.booleans(),
    scale=st.sampled_from([1, 0.1, 0.25]),
)
def test_explicit_weights_match_reference(update, seed, size, symmetric, ties, binary, scale):
    weights, thresholds, inputs = make_integer_network(seed, size, symmetric)
    states = "binary" if binary else "bipolar"
    off_value = 0 if binary else -1
    model = hopcli.from_weights(weights * scale, thresholds * scale, inputs * scale, states=states)
    probes = np.maximum(make_random_states(seed, 5, size), off_value)
    assert_matches_reference(
        model, weights, inputs - thresholds, probes, update, ties, off_value=off_value
    )


@pytest.mark.parametrize("update", DETERMINISTIC_UPDATES)
@pytest.mark.parametrize("ties", ["keep", "up"])
@pytest.mark.parametrize(
    ("size", "pattern_count", "keep_diagonal"), [(71, 6, False), (70, 8, True), (41, 20, False)]
)
def test_hebb_matches_reference_across_blocks(update, ties, size, pattern_count, keep_diagonal):
    patterns = make_random_states(size, pattern_count, size)
    weights = patterns.T.astype(int) @ patterns
    if not keep_diagonal:
        np.fill_diagonal(weights, 0)
    model = hopcli.store(patterns, rule="hebb", keep_diagonal=keep_diagonal)
    probes = make_random_states(1, 6, size)
    assert_matches_reference(model, weights, np.zeros(size, int), probes, update, ties)


@given(seed=seeds, ties=tie_rules)
def test_explicit_order_matches_reference(seed, ties):
    weights, thresholds, _ = make_integer_network(seed, 7, symmetric=True)
    order = np.random.default_rng(seed).permutation(7).tolist()
    model = hopcli.from_weights(weights, thresholds)
    probes = make_random_states(seed, 4, 7)
    assert_matches_reference(model, weights, -thresholds, probes, "sequential", ties, order)


@pytest.mark.parametrize("update", ["sequential", "sync"])
@given(seed=seeds, size=st.integers(2, 9), symmetric=st.booleans(), ties=tie_rules)
# The probe [-1, 0] lies on a cycle, so the first repeated state is the initial one.
@example(seed=4793, size=2, symmetric=False, ties="keep")
def test_unknown_neuron_starts_at_zero(update, seed, size, symmetric, ties):
    weights, thresholds, _ = make_integer_network(seed, size, symmetric)
    is_known = make_random_states(seed + 1, 5, size) > 0
    probes = make_random_states(seed, 5, size) * is_known
    probes[0, 0] = -1  # without a −1, the zeros would be rejected as a 0/1 encoding
    model = hopcli.from_weights(weights, thresholds)
    assert_matches_reference(model, weights, -thresholds, probes, update, ties)


@pytest.mark.parametrize("ties", ["keep", "up"])
@pytest.mark.parametrize(
    ("size", "scale"), [(9, 1), (9, 2**22), (9, 2**31), (MAX_PACKED_NEURONS + 1, 1)]
)
def test_steepest_matches_reference_for_every_integer_width(size, scale, ties):
    weights, thresholds, _ = make_integer_network(size, 9, symmetric=True)
    padding = (size - 9, 0)
    weights = np.pad(weights, padding)
    thresholds = np.pad(thresholds, padding)
    probes = np.pad(make_random_states(2, 3, 9), ((0, 0), padding), constant_values=1)
    model = hopcli.from_weights(weights * scale / size, thresholds * scale / size)
    assert_matches_reference(model, weights, -thresholds, probes, "steepest", ties)


@pytest.mark.parametrize("update", DETERMINISTIC_UPDATES)
@given(seed=seeds, ties=tie_rules)
def test_small_projection_network_matches_exact_fractions(update, seed, ties):
    patterns = make_random_states(seed, 4, 8).astype(float)
    determinant = round(np.linalg.det(patterns @ patterns.T))
    assume(determinant > 0)
    weights = np.rint(np.linalg.pinv(patterns) @ patterns * determinant).astype(int)
    np.fill_diagonal(weights, 0)
    model = hopcli.store(patterns[:, None], list("abcd"), "projection")
    probes = make_random_states(seed + 1, 5, 8)
    assert_matches_reference(model, weights, np.zeros(8, int), probes, update, ties)


@given(seed=seeds, pattern_count=st.integers(1, 12))
def test_dense_matches_reference(seed, pattern_count):
    patterns = make_random_states(seed, pattern_count, 9)
    probes = make_random_states(seed + 1, 4, 9)
    model = hopcli.store(patterns, rule="dense")
    for state in [*probes.tolist(), *patterns.tolist()]:
        expected_state = reference.compute_dense_next_state(patterns.tolist(), state)
        assert model.recall(state, max_steps=1, raw=True).states.tolist() == expected_state
        expected_energy = reference.compute_dense_energy(patterns.tolist(), state)
        assert model.energy(state)[0] == pytest.approx(expected_energy)


@given(seed=seeds, binary=st.booleans(), scale=st.sampled_from([1, np.pi]))
def test_reported_energy_matches_reference(seed, binary, scale):
    weights, thresholds, inputs = (
        array * scale for array in make_integer_network(seed, 6, symmetric=False)
    )
    states = "binary" if binary else "bipolar"
    model = hopcli.from_weights(weights, thresholds, inputs, states=states)
    result = model.recall(make_random_states(seed, 4, 6), max_steps=2)
    expected = [
        reference.compute_energy(weights, inputs - thresholds, state)
        for state in result.states.tolist()
    ]
    assert result.energies == pytest.approx(expected)
    assert model.energy(result.states) == pytest.approx(expected)
