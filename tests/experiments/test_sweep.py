"""The rows of a sweep: their counts, reproducibility and ceiling."""

import csv

import numpy as np
import pytest
from helpers import make_random_states

import hopcli
from hopcli.corruption.sampling import Corruption
from hopcli.experiments.ceiling import MaximumLikelihoodDecoder
from hopcli.experiments.sweep_cell import OUTCOME_COLUMNS, SweepCell


def test_row_counts_sum_to_the_trials(run_json):
    table = run_json(
        "sweep --rule hebb,dense --update sync,random --baseline nearest",
        "--noise=0:0.3:0.1",
        "--trials=103",
    )
    assert [row["level"] for row in table["rows"]] == [0, 0.1, 0.2, 0.3] * 5
    assert table["seed"] == 0
    assert "numpy" in table["versions"]
    for row in table["rows"]:
        assert sum(row[column] for column in OUTCOME_COLUMNS) == row["trials"] == 103
        assert 0 <= row["low"] <= row["rate"] == row["correct"] / 103 <= row["high"] <= 1
        assert {sum(answers.values()) for answers in row["confusion"].values()} == {10, 11}
        diagonal = [answers.get(label, 0) for label, answers in row["confusion"].items()]
        assert sum(diagonal) == row["correct"]
    assert len({(row["level"], row["ceiling"]) for row in table["rows"]}) == 4


def test_row_depends_on_the_seed_and_not_on_other_rows(run_json):
    command = "sweep --rule projection --noise 0.3 --trials 300"
    rows = run_json(command)["rows"]
    larger_table = run_json("sweep --rule hebb,projection --noise 0:0.4:0.1 --trials 300")
    assert rows[0] in larger_table["rows"]
    assert rows != run_json(f"{command} --seed 1")["rows"]


def test_min_recall_reports_the_failing_rows(run_cli):
    stderr = run_cli("sweep --noise 0.1,0.4 --trials 200 --min-recall 0.95", code=1).stderr
    assert "robust (steepest) at noise 0.4" in stderr
    assert "noise 0.1" not in stderr
    run_cli(
        "sweep builtin:letters --rule dense --noise 0.2 --min-recall 0.97 --baseline single-layer"
    )


def test_interrupted_sweep_keeps_its_finished_rows(run_cli, work_directory, monkeypatch):
    run_task = SweepCell.run_task

    def run_task_or_interrupt(cell, task_index):
        if cell.corruption.levels == {"noise": 0.3}:
            raise KeyboardInterrupt
        return run_task(cell, task_index)

    monkeypatch.setattr(SweepCell, "run_task", run_task_or_interrupt)
    run_cli("sweep --noise 0.1,0.2,0.3 --trials 50 --csv out.csv", code=130)
    with (work_directory / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["level"], row["seed"]) for row in rows] == [("0.1", "0"), ("0.2", "0")]


@pytest.mark.parametrize(
    "levels",
    [
        *({"noise": level} for level in (0.2, 0.5, 0.8)),
        {"erase": 0.4},
        {"occlude": 0.34},
        {"mask": 0.34},
        {"shift": 1},
        {"shift": 1, "occlude": 0.34, "erase": 0.2, "noise": 0.1, "mask": 0.17},
    ],
    ids=str,
)
def test_ceiling_matches_the_empirically_best_decoder(levels):
    """With six pixels, a table of the most frequent source of every probe is the best decoder."""
    patterns = hopcli.Patterns.from_array(make_random_states(3, 5, 2, 3))
    corruption = Corruption.from_levels(**levels)
    source_indices = np.arange(300_000) % 5
    probes = corruption.corrupt_bitmaps(patterns.pixels[source_indices], np.random.default_rng(0))
    ternary_codes = (probes.reshape(-1, 6) + 1) @ 3 ** np.arange(6)
    counts = np.zeros((3**6, 5))
    np.add.at(counts, (ternary_codes, source_indices), 1)
    expected = counts.max(axis=1).sum()
    actual = MaximumLikelihoodDecoder(patterns, corruption).count_correct(probes, source_indices)
    assert actual == pytest.approx(expected, abs=0.012 * len(probes))


def test_one_corruption_is_swept_and_the_others_are_fixed(run_cli, run_json):
    rows = run_json("sweep --shift 1 --mask 0.2 --noise 0,0.2 --trials 300")["rows"]
    assert [(row["damage"], row["level"], row["fixed"]) for row in rows] == [
        ("noise", level, {"shift": 1, "mask": 0.2}) for level in (0, 0.2)
    ]
    assert rows[0]["rate"] > 0.99 > rows[1]["ceiling"] > 0.9
    assert "just one" in run_cli("sweep --shift 1,2 --noise 0,0.2", code=2).stderr


def test_sweep_rejects_patterns_that_the_model_does_not_store():
    with pytest.raises(hopcli.HopcliError, match="stores none of these patterns"):
        hopcli.sweep("builtin:seven-segment", model="builtin:digits", noise=0.1, trials=10)


def test_every_output_says_which_rows_had_the_input_stage(run_cli, run_json, work_directory):
    command = "sweep --rule dense,projection --baseline nearest --shift 1 --trials 20"
    rows = run_json(f"{command} --csv out.csv")["rows"]
    assert [row["input_stage"] for row in rows] == [True, False, False]
    with (work_directory / "out.csv").open() as file:
        values = [row["input_stage"].lower() for row in csv.DictReader(file)]
    assert values == ["true", "false", "false"]
    stdout = run_cli(command).stdout
    assert "dense, sync update, ties keep, with input stage" in stdout
    assert "projection, random update, ties keep, no input stage" in stdout
    for flag in ("--raw", "--clamp"):
        assert not any(row["input_stage"] for row in run_json(command, flag)["rows"])

    table = hopcli.sweep(rule=["dense", "projection"], shift=1, trials=20)
    _, legend_labels = table.plot().get_legend_handles_labels()
    assert legend_labels[0].endswith("dense (sync) with input stage")
    assert legend_labels[1].endswith("projection (random)")
    assert "input_stage" in table._repr_html_()


@pytest.mark.parametrize("has_input", [False, True])
@pytest.mark.parametrize("corruption", ["--shift 3", "--noise 0.15"])
def test_fitted_model_has_the_rate_of_recall(run_cli, run_json, corruption, has_input):
    sources = "builtin:digits builtin:seven-segment"  # two examples of each label
    run_cli(f"store {sources} --fit 16x16 -o m.npz")
    if not has_input:
        run_cli(f"show {sources} --fit 16x16 -o fitted.txt")
        sources = "fitted.txt"
    probes = run_cli(f"corrupt {sources} {corruption} --count 20 --seed 1").stdout
    expected = run_json("evaluate - -m m.npz", stdin=probes)["accuracy"]

    table = run_json(f"sweep {sources if has_input else ''} -m m.npz {corruption} --trials 400")
    (row,) = table["rows"]
    assert row["rate"] == pytest.approx(expected, abs=0.08)
    assert row["rate"] <= row["ceiling"]
    assert sum(row[column] for column in OUTCOME_COLUMNS) == 400
    assert row["correct"] == sum(row["confusion"][label].get(label, 0) for label in "0123456789")
    assert not row["input_stage"]


def test_ceiling_by_class_does_not_distinguish_examples_of_a_class():
    patterns = hopcli.Patterns.from_array([[1, 1, 1], [1, 1, -1], [-1, -1, -1]])
    corruption = Corruption.from_levels(noise=0.1)
    decoder = MaximumLikelihoodDecoder(patterns, corruption, classes=np.array([0, 0, 1]))
    assert decoder.count_correct(patterns.pixels, np.array([1, 0, 0])) == 2


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("sweep -m builtin:digits --shape 5x20", "--shape"),
        ("sweep --shape 5x20", "--shape"),
        ("sweep -m builtin:digits --ink light", "--ink"),
        ("sweep --jobs 2 --scheduler tcp://127.0.0.1:0", "--jobs"),
        ("capacity --jobs 2 --scheduler tcp://127.0.0.1:0", "--jobs"),
    ],
)
def test_option_without_effect_is_an_error(run_cli, command, flag):
    assert flag in run_cli(command, code=2).stderr
