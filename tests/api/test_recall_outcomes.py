"""The outcomes, labels and doubts that a recall reports."""

import re

import numpy as np
import pytest
from helpers import load_digit_set, make_random_states

import hopcli


def test_inverted_and_spurious_states_get_no_label():
    patterns = make_random_states(0, 3, 200)
    result = hopcli.store(patterns, list("abc"), "hebb").recall(
        [-patterns[0], np.sign(patterns.sum(axis=0))]
    )
    assert result.outcomes == ["inverted", "spurious"]
    assert result.labels == [None, None]
    assert None not in result.nearest


@pytest.mark.parametrize("name", ["digits", "drawn"])
@pytest.mark.parametrize("rule", ["robust", "dense"])
def test_non_digit_probes_get_no_label(name, rule):
    digits = load_digit_set(name)
    model = hopcli.store(digits, rule=rule)
    assert model.recall([np.ones(100), -np.ones(100)]).labels == [None, None]
    assert model.recall(make_random_states(1, 4_000, 100)).labels.count(None) > 0.95 * 4_000
    noisy = hopcli.corrupt(np.tile(digits, (400, 1, 1)), 0.1, seed=2)
    assert model.recall(noisy).doubts.count("no-match") < 0.005 * 4_000


def test_stored_blank_pattern_is_recalled(digits):
    model = hopcli.store([-np.ones((10, 10)), digits[3]], ["blank", "3"], "dense")
    assert model.recall(hopcli.corrupt(-np.ones((1, 100)), flips=3, seed=0)).labels == ["blank"]


def test_probe_equidistant_from_two_labels_is_ambiguous(digits):
    first = digits[0].ravel()
    second = digits[2].ravel()
    differing_indices = np.flatnonzero(first != second)
    probe = first.copy()
    probe[differing_indices[::2]] *= -1
    assert len(differing_indices) % 2 == 0
    assert hopcli.store([first, second], rule="dense").recall(probe).answers == ["0?"]
    single_label_model = hopcli.store([first, second], ["same", "same"], "dense")
    assert single_label_model.recall(probe).answers == ["same"]


def test_stored_pattern_is_never_no_match_and_output_shows_outcome(run_cli):
    run_cli("store builtin:digits --rule hebb -o m.npz")
    assert "no-match" not in hopcli.recall("builtin:digits", model="m.npz").doubts
    blank_probe = run_cli("corrupt builtin:digits/1 --erase 1").stdout
    output = run_cli("recall - -m builtin:digits", stdin=blank_probe).stdout
    assert re.search(r"converged to .* in \d+ steps, energy .*;\s+.*no match", output, re.S)


def test_inverted_outcome_names_the_negated_pattern(run_cli, run_json, digits):
    run_cli("store builtin:digits --rule projection -o m.npz")
    np.save("negative.npy", -digits[3])
    assert "converged to an inverted 3" in run_cli("recall negative.npy -m m.npz").stdout
    assert run_json("recall negative.npy -m m.npz")["results"][0]["nearest"] == "3"


def test_trajectory_overlap_uses_nearest_pattern_at_each_step(digits):
    result = hopcli.store(digits, rule="hebb").recall(digits[7], trajectory=True)
    overlaps = result.trajectory().overlaps
    assert overlaps[0] == 1 > overlaps[1:].max()


def test_exported_weights_give_the_same_answers(run_cli, digits):
    run_cli("inspect -o w.toml")
    run_cli("store --weights w.toml -o w.npz")
    clean = np.tile(digits, (20, 1, 1))
    probes = np.concatenate(
        [hopcli.corrupt(clean, 0.5, 1), hopcli.corrupt(clean, seed=1, occlude=0.5)]
    )
    assert (
        hopcli.recall(probes, model="w.npz").answers
        == hopcli.recall(probes, model="builtin:digits").answers
    )


def test_min_confidence_sets_the_ambiguity_threshold(model, digits):
    probes = hopcli.corrupt(np.tile(digits, (30, 1, 1)), 0.33, seed=1)
    for threshold in (0, 0.9, 0.999):
        result = model.recall(probes, min_confidence=threshold)
        is_ambiguous = [doubt == "ambiguous" for doubt in result.doubts]
        assert is_ambiguous == (result.confidences < threshold).tolist()
        assert [label is None for label in result.labels] == np.isnan(result.confidences).tolist()
    assert "ambiguous" in result.doubts


def test_unknown_pixels_are_never_silently_background(run_cli):
    run_cli("corrupt builtin:digits/8 --mask 0.4 --seed 1 -o probe.txt")
    run_cli("store builtin:digits --fit 12x12 -o fitted.npz")
    assert "unknown" in run_cli("recall probe.txt -m fitted.npz", code=2).stderr
    assert (hopcli.load("builtin:reader").read("probe.txt").bitmaps == 0).mean() == 0.4
    model = hopcli.store([[1, 1, 1, -1], [-1, -1, 1, 1]], rule="hebb")
    probe = hopcli.corrupt([[1, 1, 1, -1]], mask=0.25, seed=2)
    assert model.recall(probe).starts.tolist() == [[1, 1, 1, 0]]
    assert hopcli.recall(probe, model=model).starts.tolist() == [[[1, 1, 1, 0]]]
    model.save("m.npz")
    assert "1 neuron still unknown" in run_cli("recall - -m m.npz --clamp", stdin="1 ? ? ?").stdout
    assert "no neuron can change" in run_cli("recall builtin:digits/1 --clamp").stderr


def test_inverted_probe_always_gets_a_doubt(run_cli, work_directory, model, digits):
    assert all(model.recall(-digits).doubts)
    np.savetxt("negative.txt", -digits[3], "%d")
    assert "--ink" in run_cli("recall negative.txt -m builtin:digits").stdout
