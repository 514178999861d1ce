"""A command and its Python function return the same result."""

import json

import numpy as np
import pytest

import hopcli

CITIES = [[0, 0], [3, 0], [3, 4], [0, 4], [1, 5]]
# Each command line, and the equivalent Python call.
EQUIVALENT_CALLS = {
    "sweep builtin:letters --rule hebb,dense --flips 5,9 --trials 52 --seed 3": lambda: (
        hopcli.sweep("builtin:letters", rule=["hebb", "dense"], flips=[5, 9], trials=52, seed=3)
    ),
    "capacity --neurons 40 --stored 3,6 --trials 20": lambda: hopcli.capacity(
        40, [3, 6], trials=20
    ),
    "evaluate noisy.txt builtin:digits --baseline nearest": lambda: hopcli.evaluate(
        "noisy.txt", "builtin:digits", baseline="nearest"
    ),
    "tsp cities.csv --restarts 20": lambda: hopcli.tsp(CITIES, restarts=20),
    "inspect --attractors --samples 30": lambda: hopcli.load("builtin:digits").attractors(30),
    "store builtin:letters --rule storkey": lambda: hopcli.store(
        "builtin:letters", rule="storkey"
    ).build_summary(),
}


@pytest.mark.parametrize("command_line", EQUIVALENT_CALLS)
def test_json_output_equals_the_python_result(run_json, noisy, command_line):
    np.savetxt("cities.csv", CITIES, delimiter=",")
    document = run_json(command_line)
    result = EQUIVALENT_CALLS[command_line]()
    for key in result.keys() - {"options"}:
        assert json.loads(json.dumps(getattr(result, key))) == document[key], key


def test_recall_function_chooses_the_same_models_as_the_command(run_json, noisy):
    inputs = ["noisy.txt", "builtin:seven-segment/4", "builtin:digits/7"]
    document = run_json("recall --trajectory", *inputs)
    result = hopcli.recall(inputs, trajectory=True)
    assert result.results == document["results"]
    assert result.labels == ["3", "4", "7"]
    assert [record.model for record in result.results[:2]] == ["builtin:digits", "builtin:reader"]
    assert hopcli.recall("noisy.txt").update == "steepest"


def test_model_add_equals_store_add(run_cli, work_directory):
    run_cli("store builtin:digits --select 1-3 --rule hebb -o m.npz")
    original_model = hopcli.load("m.npz")
    run_cli("store builtin:letters/A --add -o m.npz")
    original_model.add(hopcli.read("builtin:letters/A").bitmaps, ["A"]).save("added.npz")
    assert (work_directory / "added.npz").read_bytes() == (work_directory / "m.npz").read_bytes()
    assert original_model.labels == ["0", "1", "2"]
