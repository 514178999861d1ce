"""Storage capacity and the `capacity` experiment, against known theoretical results."""

import numpy as np
import pytest

import hopcli
from hopcli.experiments.theory import CRITICAL_LOAD, compute_retrieval_limit


@pytest.mark.parametrize("seed", range(3))
def test_mpf_stores_90_patterns_in_64_neurons(seed):
    patterns = hopcli.read("random:90", shape=(8, 8), seed=seed)
    model = hopcli.store(patterns, rule="mpf")
    assert model.stable.all()
    assert np.array_equal(model.weights, model.weights.T)
    assert not hopcli.store(patterns, rule="hebb").stable.any()


def test_hebb_stores_about_9_patterns_in_64_neurons():
    low_load, high_load = hopcli.capacity(64, [9, 20], trials=2_000).rows
    assert low_load.stable_share > 0.8 > 0.3 > high_load.stable_share


def test_covariance_rule_stores_sparse_patterns():
    patterns = hopcli.read("random:200,0.05", shape=(25, 40))
    model = hopcli.store(patterns, rule="covariance")
    assert model.stable.mean() > 0.9 > 0.1 > hopcli.store(patterns, rule="hebb").stable.mean()
    foreground = patterns.states > 0
    centered = foreground - 0.05
    weights = centered.T @ centered / (1000 * 0.05 * 0.95) * (1 - np.eye(1000))
    fields = patterns.states @ model.weights - model.thresholds
    assert np.allclose(fields, foreground @ weights - 0.45)


def test_overlap_follows_the_mean_field_equation(run_json):
    table = run_json("capacity --neurons 1000 --stored 1 --temperature 0,0.5,0.8,1.3 --trials 50")
    assert [row["temperature"] for row in table["rows"]] == [0, 0.5, 0.8, 1.3]
    assert np.allclose([row["overlap"] for row in table["rows"]], [1, 0.958, 0.710, 0], atol=0.025)


def test_deterministic_recall_collapses_near_the_critical_load():
    below, above = hopcli.capacity(1000, [110, 190], temperature=[0], trials=100).rows
    assert below.overlap > 0.97 > 0.6 > above.overlap
    limits = compute_retrieval_limit(np.array([0.04, 0.5, 1]))
    assert np.allclose(limits, [CRITICAL_LOAD, 0.058, 0], atol=0.002)


def test_unchanged_noisy_probe_does_not_count_as_recalled():
    # At full load the projection is the identity, so only a probe without any flip is recalled.
    table = hopcli.capacity(100, 100, "projection", keep_diagonal=True, noise=0.03, trials=2_000)
    (row,) = table.rows
    assert row.rate == pytest.approx(0.97**100, abs=0.02)
    assert hopcli.capacity(500, 55, noise=0.01, trials=100).rows[0].rate > 0.85
