"""RecallResult: the one result type of `Model.recall` and `hopcli.recall`."""

import numpy as np
import pytest

import hopcli

PER_PROBE_ATTRIBUTES = [
    "sources",
    "labels",
    "answers",
    "outcomes",
    "doubts",
    "nearest",
    "damages",
    "states",
    "starts",
    "overlaps",
    "confidences",
    "energies",
    "steps",
    "periods",
    "shifts",
    "results",
    "rows",
]
METADATA_ATTRIBUTES = ["model", "rule", "update", "ties", "seed"]


def test_method_and_function_return_equal_results(model):
    probes = hopcli.corrupt("builtin:digits", noise=0.2, seed=1)
    method_result = model.recall(probes, seed=3)
    function_result = hopcli.recall(probes, model=model, seed=3)
    assert type(method_result) is type(function_result) is hopcli.RecallResult
    for name in PER_PROBE_ATTRIBUTES:
        np.testing.assert_equal(getattr(method_result, name), getattr(function_result, name), name)
    metadata = [getattr(method_result, name) for name in METADATA_ATTRIBUTES]
    assert metadata == ["builtin:digits", "robust", "steepest", "keep", 3]


@pytest.mark.parametrize("name", PER_PROBE_ATTRIBUTES + METADATA_ATTRIBUTES)
def test_attribute_is_declared_and_documented(name):
    assert vars(hopcli.RecallResult)[name].__doc__


def test_single_model_result_shares_the_arrays_of_its_batch(model, digits):
    result = hopcli.recall(digits, model=model)
    (batch,) = result.batches
    for name in ("states", "starts", "overlaps", "confidences", "energies", "steps", "labels"):
        assert getattr(result, name) is getattr(batch, name), name


def test_results_of_several_models_keep_input_order():
    inputs = ["builtin:digits/3", "builtin:seven-segment/4", "builtin:digits/7"]
    result = hopcli.recall(inputs, trajectory=True)
    assert [getattr(result, name) for name in METADATA_ATTRIBUTES] == [None] * 5
    for index, source in enumerate(inputs):
        expected = hopcli.recall(source)
        for name in ("sources", "labels", "states", "overlaps", "steps", "shifts"):
            np.testing.assert_equal(getattr(result, name)[index], getattr(expected, name)[0], name)
        assert np.array_equal(result.trajectory(index - 3).states[-1], expected.states[0])


def test_result_is_empty_if_every_file_fails(work_directory):
    errors = []
    result = hopcli.recall("missing.txt", on_error=errors.append)
    assert (len(errors), len(result), result.model) == (1, 0, None)
    assert [len(getattr(result, name)) for name in PER_PROBE_ATTRIBUTES] == [0] * 17
