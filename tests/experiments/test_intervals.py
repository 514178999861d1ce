"""Confidence intervals: their formulas, and their coverage in `sweep` and `evaluate`."""

import numpy as np
import pytest
from helpers import make_random_states
from scipy import stats

import hopcli
from hopcli.experiments.intervals import ClusteredRate, compute_wilson_interval


def test_wilson_interval_matches_reference_values():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert compute_wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize("group_count", [10, 20, 40])
def test_clustered_interval_uses_the_student_quantile(group_count):
    success_counts = np.resize([4, 16, 9, 13, 18], group_count)
    is_success = np.arange(20) < success_counts[:, None]  # (groups, trials)
    rate = is_success.mean()
    effective_trials = rate * (1 - rate) / stats.sem(is_success.mean(axis=1)) ** 2
    quantile = stats.t.ppf(0.975, group_count - 1)
    expected = compute_wilson_interval(rate * effective_trials, effective_trials, quantile)

    group_indices = np.arange(group_count).repeat(20)
    clustered_rate = ClusteredRate.from_trials(group_indices, is_success.ravel())
    assert clustered_rate.compute_interval() == pytest.approx(expected, abs=2e-4)


def test_sweep_interval_covers_the_long_run_rate():
    model = hopcli.store(make_random_states(0, 5, 24), rule="projection")
    rows = [hopcli.sweep(model=model, noise=0.3, seed=seed).rows[0] for seed in range(200)]
    mean_rate = np.mean([row.rate for row in rows])
    assert 0.9 <= np.mean([row.low <= mean_rate <= row.high for row in rows]) <= 0.99


def test_evaluate_interval_allows_for_shared_update_orders():
    probes = hopcli.corrupt(hopcli.read("builtin:digits/6"), 0.22, seed=1, count=3_000)
    model = hopcli.store("builtin:digits", rule="projection")
    results = [hopcli.evaluate(probes, model=model, seed=seed) for seed in range(20)]
    mean_accuracy = np.mean([result.accuracy for result in results])
    assert sum(result.low <= mean_accuracy <= result.high for result in results) >= 18


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rule": "dense"},
        {"rule": "projection", "update": "sequential"},
        {"rule": "projection", "update": "sequential", "temperature": 0.1, "max_steps": 5},
    ],
    ids=str,
)
def test_sweep_interval_is_wilsons_without_a_random_order(options):
    rows = hopcli.sweep(noise=0.35, trials=100, baseline="nearest", **options).rows
    for row in rows:
        assert 0 < row.correct < 100
        assert (row.low, row.high) == compute_wilson_interval(row.correct, 100)


def test_evaluate_interval_is_wilsons_if_each_probe_has_its_own_order():
    probes = hopcli.corrupt("builtin:digits", 0.3, seed=1, count=3)
    result = hopcli.evaluate(probes, model=hopcli.store("builtin:digits", rule="projection"))
    assert 0 < result.correct < 30
    assert (result.low, result.high) == compute_wilson_interval(result.correct, 30)
