"""End-to-end behavior of the `recall`, `energy`, `corrupt` and `sweep` commands."""

import re

import numpy as np
from helpers import format_grid


def test_trajectory_leads_from_the_probe_to_the_result(run_json, noisy, digits, model):
    (result,) = run_json("recall noisy.txt --trajectory")["results"]
    assert result["label"] == "3"
    assert result["outcome"] == "recalled"
    assert result["doubt"] is None
    assert result["source"] == "noisy.txt"

    trajectory = result["trajectory"]
    states = [step["state"] for step in trajectory]
    assert states[0] == noisy.tolist()
    assert states[-1] == result["state"] == digits[3].tolist()
    assert [step["flips"] for step in trajectory] == [0] + [1] * result["steps"]
    assert [step["energy"] for step in trajectory] == model.energy(states).tolist()
    assert trajectory[-1]["overlap"] == 1

    (energy_result,) = run_json("energy noisy.txt --trajectory")["results"]
    assert energy_result["energy"] == trajectory[0]["energy"]
    assert energy_result["stable"] is False
    assert energy_result["trajectory"] == trajectory


def test_expect_exits_with_1_on_a_mismatch(run_cli):
    probe = run_cli("corrupt builtin:digits/7 --flips 10 --seed 1").stdout
    run_cli("recall - --expect 7", stdin=probe)
    assert "stdin: expected 1, got 7" in run_cli("recall - --expect 1", stdin=probe, code=1).stderr
    blank_probe = format_grid(-np.ones((10, 10)))
    assert run_cli("recall - -q --expect 1", stdin=blank_probe, code=1).stdout == "?\n"


def test_corrupt_reports_a_seed_that_reproduces_its_output(run_cli):
    first_run = run_cli("corrupt builtin:digits/3")
    seed = first_run.stderr.split()[1]
    assert run_cli("corrupt builtin:digits/3 --seed", seed).stdout == first_run.stdout
    assert run_cli("corrupt builtin:digits/3").stderr != first_run.stderr


def test_corrupt_rejects_a_seed_that_is_ambiguous_for_random_inputs(run_cli):
    assert run_cli("corrupt random:2").stderr == "seed 0\n"
    assert re.search(r"seed=0 .*seed=1 ", run_cli("corrupt random:2 --seed 1", code=2).stderr)


def test_recall_reports_invalid_files_and_continues(run_cli, work_directory):
    (work_directory / "bad.txt").write_text(format_grid(np.ones((9, 10))))
    result = run_cli("recall builtin:digits/1 bad.txt gone.txt builtin:digits/2 -q", code=2)
    assert result.stdout == "1\n?\n?\n2\n"
    assert re.fullmatch(
        r"Error: bad.txt: found 9x10 .*\nError: gone.txt: no such file.*\n", result.stderr
    )


def test_select_counts_across_inputs(run_cli):
    result = run_cli("recall builtin:digits builtin:digits/5 --select 11,1-2 -q")
    assert result.stdout.split() == ["5", "0", "1"]


def test_graded_neurons_accept_real_valued_probes(run_cli, run_json):
    run_cli("store - --rule newhop -o m.npz", stdin="-1 -1 1\n\n1 -1 1")
    (result,) = run_json("recall - -m m.npz --trajectory", stdin="-0.9 -0.8 0.7")["results"]
    assert [step["state"] for step in result["trajectory"]] == [[[-0.9, -0.8, 0.7]], [[-1, -1, 1]]]


def test_sweep_select_applies_to_the_stored_patterns(run_json):
    command_line = "sweep -m builtin:digits --select 1-3 --noise 0.3 --trials 300"
    assert run_json(command_line)["rows"] == run_json(f"{command_line} builtin:digits")["rows"]
