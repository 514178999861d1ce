"""Textbook experiments on random patterns: mixtures, overlaps, single updates and basins."""

import numpy as np
import pytest

import hopcli


def test_low_beta_makes_mixture_states_stable(run_cli):
    patterns = hopcli.read("random:3", shape=(20, 20)).bitmaps
    mixture = np.sign(patterns.sum(axis=0))
    run_cli("store random:3 --shape 20x20 --beta 0.005 -o m.npz")
    model = hopcli.load("m.npz")
    result = model.recall(np.array([mixture, patterns[0]]), raw=True)
    assert result.outcomes == ["spurious", "recalled"]
    assert result.states[0].tolist() == mixture.tolist()
    overlaps = (patterns * mixture).sum(axis=(1, 2))
    assert result.energies[0] == pytest.approx(-np.log(np.exp(0.005 * overlaps).sum()) / 0.005)
    assert hopcli.store(patterns, beta=2).recall(mixture, raw=True).outcomes == ["recalled"]
    assert not hopcli.store(patterns, beta=1e-5).stable.any()
    assert model.add(-patterns[:1]).beta == 0.005
    assert "--rule dense" in run_cli("store random:3 --rule hebb --beta 1", code=2).stderr


def test_random_input_has_the_requested_density_and_depends_on_the_seed():
    sparse = hopcli.read("random:50,0.07", seed=3).bitmaps
    assert set((sparse > 0).sum(axis=(1, 2))) == {7}
    assert np.array_equal(sparse[:5], hopcli.read("random:5,7%", seed=3))
    assert not np.array_equal(sparse, hopcli.read("random:50,0.07"))
    paired_model = hopcli.store("random:3", targets="random:3")
    assert np.array_equal(paired_model.targets, hopcli.read("random:3", seed=1))


def test_random_input_is_the_same_in_every_command(run_cli, run_json):
    for seed_option, spec in (("", "random:5"), ("--seed 4", "random:5,seed=4")):
        run_cli(f"store random:5 --shape 8x12 --rule hebb -o m.npz {seed_option}")
        probes = run_cli(f"corrupt {spec} --shape 8x12 --flips 5 {seed_option}").stdout
        assert run_cli("recall - -m m.npz -q", stdin=probes).stdout.split() == list("01234")
        table = run_json(f"sweep random:5 -m m.npz --noise 0 --trials 5 {seed_option}")
        assert table["rows"][0]["rate"] == 1
    patterns = run_json("store random:2 --seed 9 --add -o m.npz")["patterns"]
    assert [pattern["label"] for pattern in patterns] == list("0123456")
    assert "random:5,seed=" in run_cli("sweep random:5 -m m.npz --seed 1", code=2).stderr
    assert hopcli.load("m.npz").recall("random:2", seed=9).labels == ["5", "6"]


@pytest.mark.parametrize("arguments", ["0", "x", "3,1.5", "3,0.001", "99999999999"])
def test_invalid_random_input_is_rejected(run_cli, arguments):
    assert f"random:{arguments}: " in run_cli(f"show random:{arguments}", code=2).stderr


def test_recall_reports_the_overlap_with_every_pattern(run_cli, run_json, digits, noisy):
    (result,) = run_json("recall noisy.txt --trajectory --plot o.png")["results"]
    for step in (result, *result["trajectory"]):
        expected = (digits * step["state"]).sum(axis=(1, 2)) / 100
        assert step["overlaps"] == pytest.approx(dict(zip("0123456789", expected, strict=True)))
    assert hopcli.recall("noisy.txt").overlaps.tolist() == [list(result["overlaps"].values())]
    assert "█  1.00" in run_cli("recall noisy.txt --trajectory").stdout
    run_cli("store random:99 -o m.npz")
    overlaps = run_json("recall random:99 --select 90 -m m.npz")["results"][0]["overlaps"]
    assert len(overlaps) == 64
    assert overlaps["89"] == 1


@pytest.mark.parametrize("rule", ["hebb", "projection", "dense"])
def test_single_update_changes_one_neuron_per_step(rule):
    model = hopcli.store("random:3", rule=rule)
    probes = hopcli.corrupt(model.patterns, flips=15, seed=0)
    result = model.recall(probes, "single", trajectory=True, raw=True)
    trajectory = result.trajectory(2)
    assert result.labels == list("012")
    assert trajectory.flips.max() == 1
    assert trajectory.flips.sum() == 15
    assert len(trajectory.states) == result.steps[2] + 1
    assert 100 < result.steps[2] < 1000  # the coupon collector's time for 15 of 100 neurons
    assert model.recall(probes[2], "single", raw=True).steps[0] == result.steps[2]


def test_stochastic_single_update_reaches_the_mean_field_overlap():
    model = hopcli.store(hopcli.read("random:1", shape=(10, 20)), rule="hebb")
    probes = model.patterns.bitmaps.repeat(30, axis=0)
    result = model.recall(probes, "single", temperature=0.5, max_steps=2000)
    assert result.overlaps.mean() == pytest.approx(0.958, abs=0.02)


def test_basin_radius_is_where_half_of_the_probes_are_recalled(run_cli, run_json):
    run_cli("store random:1 --shape 9x9 --rule hebb -o one.npz")
    assert run_json("inspect -m one.npz --basins")["patterns"][0]["radius"] == 40
    assert "radius" in run_cli("inspect -m one.npz --basins").stdout
    run_cli("inspect -m one.npz --basins --clamp", code=2)
    model = hopcli.store("random:9", rule="hebb")

    def count_recalled(pattern, flip_count):
        probes = hopcli.corrupt(pattern, flips=flip_count, count=300, seed=1)
        return model.recall(probes).labels.count(pattern.labels[0])

    for pattern, radius in zip(model.patterns, model.basins(), strict=True):
        assert count_recalled(pattern, radius - 3) > 150 > count_recalled(pattern, radius + 4)
    overloaded_model = hopcli.store("builtin:digits", rule="hebb")
    assert np.array_equal(overloaded_model.basins() > 0, overloaded_model.stable)


@pytest.mark.parametrize("pattern_seed", [0, 1])
def test_corruption_seed_never_selects_other_random_patterns(run_cli, run_json, pattern_seed):
    run_cli(f"store random:5 --rule hebb --seed {pattern_seed} -o m.npz")
    spec = f"random:5,seed={pattern_seed}"
    assert spec in run_cli("corrupt random:5 --seed 1", code=2).stderr
    outputs = [run_cli(f"corrupt {spec} --seed {seed}").stdout for seed in (1, 2)]
    assert outputs[0] != outputs[1]
    for probes in outputs:
        assert run_json("evaluate - -m m.npz", stdin=probes)["correct"] == 5


@pytest.mark.parametrize("command", ["evaluate", "sweep --noise 0 --trials 5 --min-recall 1"])
def test_scoring_unstored_random_patterns_is_an_error(run_cli, command):
    run_cli("store random:5 --rule hebb -o m.npz")
    assert "random:5,seed=0" in run_cli(f"{command} random:5 -m m.npz --seed 1", code=2).stderr
    assert "100" in run_cli(f"{command} random:5,seed=0 -m m.npz --seed 1").stdout


def test_seed_in_the_input_overrides_the_seed_option():
    expected = hopcli.read("random:4,0.2", seed=3)
    assert np.array_equal(hopcli.read("random:4,0.2,seed=3", seed=8), expected)


@pytest.mark.parametrize("spec", ["random:3", "random:3,seed=1"])
@pytest.mark.parametrize("targets", ["random:3", ["random:3"]], ids=["string", "list"])
def test_random_targets_differ_from_the_patterns(spec, targets):
    stored_model = hopcli.store(spec, targets=targets)
    extended_model = hopcli.store("builtin:digits/1", targets="builtin:digits/2").add(
        spec, targets=targets
    )
    assert not np.array_equal(stored_model.targets, stored_model.patterns)
    assert np.array_equal(extended_model.targets.states[1:], stored_model.targets.states)
