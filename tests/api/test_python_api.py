"""The Python API: argument validation, accepted inputs and isolation from the host process."""

import re

import numpy as np
import pytest
from helpers import ROOT, make_random_states
from PIL import Image

import hopcli

DIGITS = hopcli.read("builtin:digits")
MODEL = hopcli.store(DIGITS, rule="projection")
THREE = DIGITS.bitmaps[3]
# For each function: valid positional arguments, and the parameters that get invalid values.
CALLS = {
    hopcli.read: (["builtin:digits/3"], "shape ink fit select"),
    hopcli.store: ([DIGITS[:2], None, "hebb"], "targets keep_diagonal fitted update ties"),
    hopcli.corrupt: ([DIGITS], "noise seed flips erase occlude count"),
    hopcli.from_weights: ([[[0]]], "thresholds inputs states transfer shape ties update patterns"),
    hopcli.load: ([], "path"),
    hopcli.recall: (["builtin:digits/3"], "model shape select reverse update seed on_error"),
    hopcli.sweep: ([], "model rule update baseline noise flips trials seed jobs max_steps"),
    hopcli.capacity: ([], "neurons stored rule noise trials ties jobs"),
    hopcli.evaluate: ([DIGITS], "labels baseline model temperature"),
    hopcli.tsp: ([[[0, 0], [0, 1], [1, 1]]], "restarts seed ties"),
    MODEL.recall: ([THREE], "update seed ties order max_steps temperature anneal gain"),
    MODEL.add: ([THREE], "labels rule targets update ties"),
    MODEL.attractors: ([], "samples update seed"),
}


@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__qualname__)
def test_invalid_argument_raises_hopcli_error_without_flag_names(function, work_directory):
    valid_arguments, parameter_names = CALLS[function]
    for name in [*parameter_names.split(), "unknown_parameter"]:
        for value in ("nonsense", np.nan, object(), [[-1.5], "x"]):
            with pytest.raises(hopcli.HopcliError) as error_info:
                function(*valid_arguments, **{name: value})
            assert not re.search(r"--\w| -m\b", str(error_info.value))


@pytest.mark.parametrize(
    "invalid_patterns", [None, 3, "", [], {}, [[1, 2]], object(), np.ones((2, 2, 2, 2, 2))]
)
def test_invalid_patterns_raise_hopcli_error(invalid_patterns):
    for function in (
        hopcli.store,
        hopcli.corrupt,
        hopcli.recall,
        hopcli.evaluate,
        hopcli.tsp,
        MODEL.recall,
        MODEL.add,
    ):
        with pytest.raises(hopcli.HopcliError):
            function(invalid_patterns)


def test_library_messages_contain_no_cli_flags():
    for path in (ROOT / "hopcli").glob("*/**/*.py"):
        if "cli" not in path.relative_to(ROOT).parts:
            assert not re.search(r'(?<!")"[^"`\n]*(?<![\w-])--[a-z]', path.read_text()), path


def test_patterns_are_accepted_by_every_function():
    labels = list("0123456789")
    noisy = hopcli.corrupt(DIGITS, flips=3, seed=1)
    assert noisy.labels == MODEL.recall(noisy).labels == hopcli.recall(noisy).labels == labels
    assert MODEL.energy(DIGITS).tolist() == MODEL.energy(DIGITS.bitmaps).tolist()
    assert (
        hopcli.evaluate(noisy).accuracy
        == hopcli.evaluate(noisy.bitmaps, labels=labels).accuracy
        == 1
    )
    sweep_row = hopcli.sweep(DIGITS, rule="dense", noise=0, trials=10).rows[0]
    assert sweep_row.per_label == dict.fromkeys(labels, 1)
    assert MODEL.add(hopcli.read("builtin:letters/A")).labels == [*labels, "A"]
    assert (DIGITS[3].labels, np.asarray(DIGITS[3]).tolist()) == (["3"], [THREE.tolist()])
    assert hopcli.load("builtin:reader").recall(DIGITS).labels == labels


def test_pillow_image_is_accepted_as_input():
    assert hopcli.recall(Image.fromarray(THREE.repeat(9, 0).repeat(9, 1) < 0)).labels == ["3"]


def test_bitmap_edits_are_stored_and_model_arrays_are_read_only():
    patterns = hopcli.read("builtin:digits/1")
    patterns.bitmaps[0, 0] = 1
    assert (hopcli.store(patterns, rule="hebb").patterns.bitmaps[0, 0] == 1).all()
    for array in (
        MODEL.weights,
        MODEL.thresholds,
        MODEL.inputs,
        MODEL.patterns.bitmaps,
        MODEL.stable,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_result_dot_products_do_not_overflow():
    patterns = make_random_states(0, 3, 256)
    model = hopcli.store(patterns, rule="hebb")
    result = model.recall(patterns[0], trajectory=True)
    arrays = (
        result.states,
        result.trajectory().states,
        model.patterns.bitmaps[0],
        hopcli.corrupt(patterns[0]),
    )
    assert [array.ravel() @ array.ravel() for array in arrays] == [256] * 4


def test_graded_model_reads_real_valued_probes(work_directory):
    (work_directory / "p.txt").write_text("-0.9 -0.8 0.7")
    model = hopcli.store([[-1, -1, 1], [1, -1, 1]], rule="newhop")
    assert model.recall(model.read("p.txt")).labels == ["0"]


HOST_SCRIPT = """
import logging, os, signal, sys, warnings
import numpy as np

def measure_retained_megabytes():
    start = int(open("/proc/self/statm").read().split()[1])
    large, small = zip(*[(np.ones(10 << 20, "u1"), np.ones(200_000, "u1")) for _ in range(12)])
    del large
    return (int(open("/proc/self/statm").read().split()[1]) - start) * 4096 >> 20

def get_process_state():
    return dict(os.environ), warnings.filters[:], logging.root.level, signal.getsignal(2)

print("once")
initial_state = get_process_state()
import hopcli
from hopcli.experiments import executors
assert executors.SERIAL_WARMUP_SECONDS and executors.count_cores()
executors.SERIAL_WARMUP_SECONDS = 0
executors.count_cores = lambda: 2
hopcli.recall("builtin:digits/1").results
check_state = lambda *_: print(end="" if get_process_state() == initial_state else "changed")
hopcli.sweep(rule="hebb", trials=50, jobs=2, progress=check_state)
assert get_process_state() == initial_state
assert not {"click", "rich"} & sys.modules.keys()
assert sys.platform != "linux" or measure_retained_megabytes() < 40
"""


def test_library_leaves_host_process_state_unchanged(run_shell, work_directory):
    (work_directory / "host.py").write_text(HOST_SCRIPT)
    result = run_shell("python host.py")
    assert (result.stdout, result.stderr) == ("once\n", "")


def test_single_bitmap_treated_as_flat_patterns_warns():
    with pytest.warns(hopcli.HopcliWarning, match=r"array\[None\]"):
        hopcli.corrupt(THREE, flips=5)


def test_rule_passed_as_labels_is_rejected(digits):
    with pytest.raises(hopcli.HopcliError, match="rule='hebb'"):
        hopcli.store(digits[:4], "hebb")


def test_patterns_are_indexed_by_label(digits):
    patterns = hopcli.read("builtin:digits")
    assert np.array_equal(patterns["3"].bitmaps, digits[3:4])
    with pytest.raises(hopcli.HopcliError, match="choose from"):
        patterns["x"]


@pytest.mark.parametrize(("name", "value"), [("keep_diagonal", True), ("ties", "up")])
def test_fine_tuning_rejects_options_for_bitmaps(name, value):
    with pytest.raises(hopcli.HopcliError, match=f"`{name}` cannot be combined with `truth`"):
        hopcli.store("images", truth="truth.csv", **{name: value})


def test_fitted_model_fits_patterns_that_were_read_without_fit():
    model = hopcli.store("builtin:digits", fitted=True)
    assert np.array_equal(model.patterns, model.read("builtin:digits"))
    assert model.recall("builtin:digits").labels == list("0123456789")


def test_add_keeps_the_diagonal_if_the_rule_has_one(digits):
    model = hopcli.store(digits[:2], rule="hebb", keep_diagonal=True)
    assert model.add(digits[2:3], rule="projection").weights.diagonal().all()
    assert not model.add(digits[2:3], rule="dense").keep_diagonal
