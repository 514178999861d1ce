"""End-to-end behavior of the `store` command."""

import numpy as np
import pytest

import hopcli

THREE_NEURON_WEIGHTS = """\
weights = [[0, 1, 2], [1, 0, -3], [2, -3, 0]]
thresholds = [-5, 0, 3]
states = "binary"
"""


def test_store_lists_unstable_patterns_and_suggests_a_rule(run_cli, run_json):
    command_line = "store builtin:digits --rule hebb"
    patterns = run_json(command_line)["patterns"]
    unstable_labels = ", ".join(pattern["label"] for pattern in patterns if not pattern["stable"])
    assert f"Not stable: {unstable_labels}. --rule projection" in run_cli(command_line).stderr


def test_store_warns_about_one_bitmap_with_two_labels(run_cli, digits):
    np.savez("duplicates.npz", zero=digits[0], oh=digits[0], one=digits[1])
    assert "oh has the same bitmap as zero" in run_cli("store duplicates.npz --rule hebb").stderr


def test_recall_uses_and_reports_the_stored_defaults(run_cli):
    run_cli("store builtin:digits --rule projection --update sync --ties up -o m.npz")
    output = run_cli("recall builtin:digits/1 -m m.npz").stdout
    assert "m.npz: projection rule, sync update, ties up" in output


@pytest.mark.parametrize("rule", ["auto", "storkey", "dense"])
def test_add_equals_storing_all_patterns_at_once(run_cli, work_directory, rule):
    run_cli(f"store builtin:digits --select 1-3 --rule {rule} --ties up -o added.npz")
    run_cli("store builtin:digits --select 4-5 --add -o added.npz")
    run_cli(f"store builtin:digits --select 1-5 --rule {rule} --ties up -o all.npz")
    assert (work_directory / "added.npz").read_bytes() == (work_directory / "all.npz").read_bytes()


def test_concurrent_adds_keep_every_pattern(run_shell):
    run_shell(
        "hopcli store builtin:digits --rule delta -o m.npz;"
        "for c in A K Z; do hopcli store builtin:letters/$c --add -o m.npz & done; wait"
    )
    assert sorted(hopcli.load("m.npz").labels[10:]) == ["A", "K", "Z"]


def test_add_warns_about_an_already_stored_pattern(run_cli):
    run_cli("store builtin:digits/1 --rule hebb -o m.npz")
    assert "twice" not in run_cli("store builtin:digits/2 --add -o m.npz").stderr
    assert "twice: builtin:digits/2" in run_cli("store builtin:digits/2 --add -o m.npz").stderr


def test_add_gives_an_array_an_unused_label(digits):
    model = hopcli.store(digits[1:3], ["1", "2"], "hebb")
    assert model.add(digits[5:6]).labels == ["1", "2", "3"]


@pytest.mark.parametrize("columns", [slice(None), slice(1, 9)])
def test_bam_routes_each_probe_to_its_layer(run_cli, run_json, digits, columns):
    letters = hopcli.read("builtin:letters").bitmaps[:10, :, columns]
    np.savez("letters.npz", images=letters, labels=list("ABCDEFGHIJ"))
    run_cli("store builtin:digits --targets letters.npz --rule bam -o m.npz")
    run_cli("corrupt letters.npz --select 1 --flips 5 --seed 1 -o a.txt")
    results = run_json("recall builtin:digits/7 a.txt builtin:digits/2 -m m.npz")["results"]
    assert [result["label"] for result in results] == ["H", "0", "C"]
    assert [result["state"] for result in results[:2]] == [letters[7].tolist(), digits[0].tolist()]
    assert run_json("evaluate builtin:digits a.txt -m m.npz")["accuracy"] == 1
    assert run_json("sweep -m m.npz --noise 0 --trials 10")["rows"][0]["rate"] == 1


def test_weights_file_defines_the_network(run_cli, run_json):
    run_cli("store --weights - -o m.npz", stdin=THREE_NEURON_WEIGHTS)
    results = run_json("energy -m m.npz --all-states")["results"]
    stable_states = [(result["state"], result["energy"]) for result in results if result["stable"]]
    assert stable_states == [([[1, 1, 0]], -6)]
    (result,) = run_json("recall - -m m.npz --order 3,1,2 --trajectory", stdin="0 1 1")["results"]
    assert [step["state"] for step in result["trajectory"]] == [[[0, 1, 1]], [[1, 1, 0]]]


def test_asymmetric_weights_run_with_a_warning(run_cli):
    result = run_cli("store --weights - -o m.npz", stdin='{"weights": [[0, 1], [-1, 0]]}')
    assert "not symmetric" in result.stderr
    assert "cycle of period 4" in run_cli("recall - -m m.npz --update sync", stdin="1 1").stdout


@pytest.mark.parametrize(
    ("contents", "expected_message"),
    [
        ("weights = [[0, 1]]", "square"),
        ("weights = [[0, 1], [1]]", "different lengths"),
        ("weights = [[0]]\nthreshold = [1]", "unknown key 'threshold'"),
        ("weights = [[0]]\ninputs = [1, 2]", "each of the 1 neurons"),
        ("weights = [[nan]]", "NaN"),
        ("weights = [[0]]\nshape = [2, 2]", "does not fit"),
        ("weights = [[0]]\n[patterns]\na = [3]", "not a state"),
        ("weights = [[0]]\n[patterns]\nthresholds = [1]", "move it above"),
        ("weights = [[0]]\nupdate = 3", "unknown update"),
        ("\nweights = [[0 1]]", "line 2"),
    ],
)
def test_invalid_weights_file_is_rejected(run_cli, contents, expected_message):
    assert expected_message in run_cli("store --weights -", stdin=contents, code=2).stderr
