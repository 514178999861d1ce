"""Invariants of the update schedules: energy, ties, batching, clamping and temperature."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from helpers import make_random_states

import hopcli
from hopcli.core.arrays import RandomStream
from hopcli.engine.dynamics.passes import MIN_SUBSTITUTION_PROBES
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES


@pytest.fixture(scope="module", params=SINGLE_LAYER_RULE_NAMES[1:])
def rule_model(request):
    """A model of six random patterns of 40 neurons, for each single-layer rule."""
    return hopcli.store(make_random_states(3, 6, 40), rule=request.param)


def get_updates(model):
    return model.network.supported_updates


def test_random_pass_equals_sequential_pass_in_the_same_order():
    model = hopcli.store(make_random_states(0, 12, 50), rule="hebb")
    probes = make_random_states(1, 20, 50)
    expected = probes
    for step in range(3):
        order = RandomStream.ORDER.create_rng(7, step).permutation(50)
        expected = model.recall(expected, order=order, max_steps=1).states
    assert np.array_equal(model.recall(probes, "random", seed=7, max_steps=3).states, expected)


def test_energy_never_increases(rule_model):
    probes = make_random_states(4, 25, 40)
    for update in get_updates(rule_model):
        if update == "sync" and rule_model.update != "sync":
            continue  # synchronous sign neurons with pairwise weights can raise the energy
        result = rule_model.recall(probes, update, trajectory=True, max_steps=200, raw=True)
        for index in range(len(probes)):
            energies = result.trajectory(index).energies
            assert all(later <= earlier + 1e-9 for earlier, later in pairwise(energies)), update
            assert energies[-1] == pytest.approx(result.energies[index])


def test_probes_are_not_modified(rule_model):
    probes = make_random_states(6, 5, 40)
    probes.flags.writeable = False
    for update in get_updates(rule_model):
        assert not np.shares_memory(rule_model.recall(probes, update, max_steps=5).states, probes)


def test_run_that_reaches_max_steps_is_unsettled(model, digits):
    result = model.recall(hopcli.corrupt(digits, flips=10, seed=0), max_steps=3)
    assert set(result.outcomes) == {"unsettled"}
    assert set(result.labels) == {None}
    assert result.nearest == list("0123456789")


@pytest.mark.parametrize("rule", ["robust", "projection"])
def test_continuous_network_recalls_digits(digits, rule):
    probes = hopcli.corrupt(np.tile(digits, (10, 1, 1)), 0.1, seed=2)
    result = hopcli.store(digits, rule=rule).recall(probes, "continuous", trajectory=True)
    assert np.mean(np.array(result.labels) == list("0123456789") * 10) > 0.95
    assert (np.abs(result.trajectory(0).states) < 0.5).any()


@pytest.mark.parametrize(
    ("probes", "options", "message"),
    [
        (np.arange(100) % 2, {}, "only 0 and 1"),
        (np.full((1, 100), np.inf), {}, "infinity"),
        (np.full((1, 100), 0.5), {}, "only 1, -1"),
        (np.ones((2, 99)), {}, "shape"),
        (np.ones(100), {"update": "fast"}, "choose from"),
        (np.ones(100), {"order": [0, 1]}, "each of the 100"),
        (np.ones(100), {"update": "steepest", "temperature": 1}, "sequential or single"),
        (np.ones(100), {"anneal": True}, "`temperature`"),
    ],
)
def test_invalid_arguments_are_rejected(model, probes, options, message):
    with pytest.raises(hopcli.HopcliError, match=message):
        model.recall(probes, **options)


# Ties and exact arithmetic


@pytest.mark.parametrize("ties", ["keep", "up"])
def test_field_within_rounding_error_of_zero_is_a_tie(ties):
    third = np.sqrt(2) / 3
    weights = np.zeros((4, 4))
    weights[0, 1:] = third, np.sqrt(2) - third, -np.sqrt(2) * (1 + 1e-14)
    result = hopcli.from_weights(weights).recall([[-1, 1, 1, 1], [1, 1, 1, 1]], ties=ties)
    assert result.states[:, 0].tolist() == ([-1, 1] if ties == "keep" else [1, 1])


@pytest.mark.parametrize("update", ["steepest", "sequential", "sync", "single"])
def test_unknown_neuron_stays_unknown_on_a_rounding_error(update):
    weights = np.zeros((4, 4))
    weights[0, 1:] = np.sqrt(2) / 3, np.sqrt(2) * 2 / 3, -np.sqrt(2) * (1 + 1e-14)
    result = hopcli.from_weights(weights).recall([np.nan, 1, 1, 1], update)
    assert result.states.tolist() == [0, 1, 1, 1]
    assert result.steps.tolist() == [0]


@pytest.mark.parametrize("ties", ["keep", "up"])
@pytest.mark.parametrize(("rule", "size"), [("projection", 100), ("covariance", 64), ("hebb", 520)])
def test_factored_weights_match_the_full_matrix(rule, size, ties):
    patterns = make_random_states(3, 9, size)
    factored_model = hopcli.store(patterns, rule=rule, ties=ties)
    weights, thresholds = factored_model.weights, factored_model.thresholds
    full_model = hopcli.from_weights(weights, thresholds, ties=ties)
    probes = hopcli.corrupt(patterns, 0.35, seed=0, count=9)
    for update in ("random", "sequential", "sync"):
        result = factored_model.recall(probes, update)
        expected = full_model.recall(probes, update)
        assert np.array_equal(result.states, expected.states)
        assert np.array_equal(result.steps, expected.steps)

    trajectory = factored_model.recall(probes[0], "steepest", trajectory=True).trajectory()
    states = trajectory.states.reshape(-1, size)
    min_margins = (states * (states @ weights - thresholds)).min(axis=1)
    assert np.allclose(np.diff(trajectory.energies), 2 * min_margins[:-1], atol=1e-6)
    assert min_margins[-1] > -1e-6


def test_full_rank_projection_has_zero_weights():
    model = hopcli.store([[1, 1, -1], [1, -1, 1], [-1, 1, 1]], rule="projection")
    assert not model.weights.any()
    assert model.stable.all()


def test_pattern_lookup_distinguishes_walsh_patterns():
    common_bits = np.arange(2**16 - 40, 2**16)[:, None] & np.arange(2**16)
    walsh_states = np.where(np.bitwise_count(common_bits) % 2, 1, -1)
    patterns = hopcli.Patterns.from_array(np.vstack([walsh_states, -walsh_states]))
    assert patterns.find_indices(patterns.states).tolist() == list(range(80))


# Batches and chunks


def test_result_is_independent_of_its_batch(rule_model):
    probes = make_random_states(5, 30, 40)
    for update in get_updates(rule_model):
        batch_result = rule_model.recall(probes, update, seed=3, max_steps=50)
        for index in (0, 17, 29):
            single_result = rule_model.recall(probes[index], update, seed=3, max_steps=50)
            assert np.allclose(single_result.states, batch_result.states[index], rtol=0, atol=1e-9)
            assert single_result.steps[0] == batch_result.steps[index]
            assert single_result.outcomes[0] == batch_result.outcomes[index]


def test_result_is_independent_of_chunking(model, digits):
    probes = hopcli.corrupt(np.tile(digits, (1_300, 1, 1)), 0.3, seed=1)
    for update in ("steepest", "random", "sync"):
        expected = model.recall(probes[-99:], update).states
        assert np.array_equal(model.recall(probes, update).states[-99:], expected)


def test_empty_batch_gives_empty_result(rule_model):
    result = rule_model.recall(np.ones((0, 40)))
    assert result.states.shape == (0, 40)
    assert result.labels == []
    assert result.doubts == []
    assert len(result.energies) == 0


def test_working_memory_is_bounded_by_the_chunk_size():
    model = hopcli.store(make_random_states(0, 5, 100), rule="hebb")
    probes = make_random_states(1, 200_000, 100)
    tracemalloc.start()
    model.recall(probes, "sync", max_steps=2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2 * probes.nbytes + 40e6  # a copy of the probes, the results, and a chunk


def test_copies_of_a_probe_are_separate_trials():
    model = hopcli.from_weights([[0, -1], [-1, 0]])
    final_states = model.recall(np.ones((1_000, 2)), "random").states
    assert (final_states[:, 0] > 0).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("ties", ["keep", "up"])
@pytest.mark.parametrize("rule", ["hebb", "covariance", "storkey"])
@pytest.mark.parametrize("known_count", [41, 30])
@pytest.mark.parametrize("clamp", [False, True])
def test_substitution_and_iteration_solvers_agree(rule, ties, known_count, clamp):
    model = hopcli.store(make_random_states(0, 6, 41), rule=rule, ties=ties)
    probes = make_random_states(1, 2 * MIN_SUBSTITUTION_PROBES, 41) * (np.arange(41) < known_count)
    large_result = model.recall(probes, "random", clamp=clamp, orders=1)
    small_result = model.recall(probes[:200], "random", clamp=clamp, orders=1)
    assert np.array_equal(large_result.states[:200], small_result.states)
    assert np.array_equal(large_result.steps[:200], small_result.steps)


@pytest.mark.parametrize("max_steps", [None, 3, 4])
def test_second_phase_resumes_the_unconverged_probes(max_steps):
    model = hopcli.store(make_random_states(0, 15, 100), rule="hebb")
    probes = make_random_states(1, 14_000, 100)
    progress_reports = []
    full_result = hopcli.recall(
        probes,
        model=model,
        max_steps=max_steps,
        progress=lambda finished, total: progress_reports.append((finished, total)),
    )
    sample_result = model.recall(probes[::20], max_steps=max_steps)
    assert (sample_result.steps > 2).mean() > 0.3
    assert np.array_equal(full_result.states[::20].reshape(-1, 100), sample_result.states)
    assert full_result.steps[::20].tolist() == sample_result.steps.tolist()
    assert full_result.outcomes[::20] == sample_result.outcomes
    assert max(progress_reports) == (14_000, 14_000)


# Unknown and clamped neurons


def test_every_rule_completes_a_partial_probe(rule_model):
    probes = rule_model.patterns.bitmaps * (np.arange(40) % 5 > 0)
    if rule_model.rule == "covariance":  # patterns that are half foreground overload this rule
        probes = probes[:3]
    for update in set(get_updates(rule_model)) - {"continuous"}:
        assert rule_model.recall(probes, update).labels == rule_model.labels[: len(probes)], update


def test_clamped_neurons_keep_their_values(rule_model):
    probes = make_random_states(7, 9, 40) * (np.arange(40) < 25)
    option_sets = [{"update": update} for update in get_updates(rule_model)]
    if "steepest" in get_updates(rule_model):
        option_sets.append({"temperature": 1, "anneal": True})
    for options in option_sets:
        states = rule_model.recall(probes, clamp=True, **options).states
        assert np.array_equal(states[:, :25], probes[:, :25])
        assert states[:, 25:].any()


# Temperature


@pytest.mark.parametrize("states", ["bipolar", "binary"])
def test_stochastic_neurons_follow_the_boltzmann_distribution(states):
    weights = [[0, 1, -0.5], [1, 0, 0.7], [-0.5, 0.7, 0]]
    model = hopcli.from_weights(weights, [0.3, 0, -0.4], states=states)
    all_states = np.array(list(np.ndindex(2, 2, 2))) * 2 - 1
    boltzmann_factors = np.exp(-model.energy(all_states) / 1.5)
    result = model.recall(np.ones((40_000, 3)), "random", temperature=1.5, max_steps=30)
    frequencies = np.bincount((result.states > 0) @ [4, 2, 1], minlength=8) / len(result.states)
    assert frequencies == pytest.approx(boltzmann_factors / boltzmann_factors.sum(), abs=0.008)


@pytest.mark.parametrize(("ties", "temperature"), [("up", 0.5), ("keep", 1)])
def test_integer_weights_follow_the_boltzmann_distribution_under_any_tie_rule(ties, temperature):
    model = hopcli.from_weights([[0, 1], [1, 0]], ties=ties)
    result = model.recall(np.ones((20_000, 2)), temperature=temperature, max_steps=300)
    frequencies = [(result.states.sum(axis=1) == total).mean() for total in (2, 0, -2)]
    boltzmann_factors = np.exp(np.array([1, -1, 1]) / temperature) * [1, 2, 1]
    assert frequencies == pytest.approx(boltzmann_factors / boltzmann_factors.sum(), abs=0.012)


def test_annealing_escapes_a_local_minimum():
    model = hopcli.from_weights(np.ones((5, 5)) - np.eye(5), thresholds=-1.5)
    probes = -np.ones((200, 5))
    assert (model.recall(probes).states == -1).all()
    annealed = model.recall(probes, temperature=6, anneal=True)
    assert (annealed.states == 1).all(axis=1).mean() > 0.9
    assert "unsettled" not in annealed.outcomes
