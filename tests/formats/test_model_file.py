"""Save and load models: the current format, earlier formats, and corrupt or too recent files."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, make_random_states
from hypothesis import given
from hypothesis import strategies as st

import hopcli
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES
from hopcli.fitted import features
from hopcli.formats import model_file

FORMAT_1_MODEL = FIXTURES / "format-1" / "hebb-up.npz"
FINE_TUNED_MODEL = FIXTURES / "format-2" / "ocr" / "fine-tuned.npz"
RECORDED_RESULTS = sorted(FIXTURES.glob("format-*/*.json"))


@pytest.fixture(scope="module")
def module_directory(tmp_path_factory):
    """A temporary directory for Hypothesis tests, which cannot use function-scoped fixtures."""
    return tmp_path_factory.mktemp("models")


def save_and_reload(model):
    model.save("m.npz")
    return hopcli.load("m.npz")


def write_modified_model(header=frozendict(), source=FORMAT_1_MODEL, **arrays):
    """Write the model `source` to m.npz, with the given `header` items and `arrays` replaced."""
    members = dict(np.load(source)) | arrays
    modified_header = json.loads(members["hopcli"].item()) | header
    members["hopcli"] = np.array(json.dumps(modified_header).encode())
    np.savez("m.npz", **members)


@pytest.mark.parametrize("is_resaved", [False, True])
@pytest.mark.parametrize(
    "path", RECORDED_RESULTS, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_released_model_gives_recorded_results(work_directory, path, is_resaved):
    expected = json.loads(path.read_text())
    model = hopcli.load(path.with_suffix(".npz"))
    if is_resaved:
        model = save_and_reload(model)
    assert model.rule == expected["rule"]
    assert model.update == expected["update"]
    assert model.ties == expected["ties"]
    assert model.labels == expected["stored"]
    assert model.stable.tolist() == expected["stable"]
    result = model.recall(expected["probes"])
    assert result.states == pytest.approx(np.array(expected["states"]))
    expected_energies = np.array(expected["energies"])
    if model.rule == "dense" and not model.beta:
        # The recorded energy of stored pattern k includes the tie-break bias k/P.
        expected_energies -= result.nearest_indices / len(model.patterns)
    assert result.energies == pytest.approx(expected_energies)
    assert result.outcomes == expected["outcomes"]
    assert result.steps.tolist() == expected["steps"]
    assert result.labels == expected["labels"]


@pytest.mark.parametrize("is_resaved", [False, True])
def test_released_fine_tuned_model_gives_recorded_results(work_directory, is_resaved):
    directory = FINE_TUNED_MODEL.parent
    model = hopcli.load(FINE_TUNED_MODEL)
    if is_resaved:
        model = save_and_reload(model)
    for name, expected in json.loads((directory / "answers.json").read_text()).items():
        (result,) = hopcli.ocr(directory / name, model=model)
        assert result.text == expected["text"]
        assert result.confidence == pytest.approx(expected["confidence"], abs=0.01)


@pytest.mark.parametrize("rule", ["hebb", "projection", "newhop"])
def test_low_rank_weights_are_saved_as_factors(work_directory, rule):
    hopcli.store(make_random_states(0, 26, 64, 64), rule=rule).save("m.npz")
    assert (work_directory / "m.npz").stat().st_size < 2e6


def test_migration_keeps_edited_hebb_weights(work_directory):
    edited_weights = np.load(FORMAT_1_MODEL)["weights"] + np.eye(6)[::-1]
    write_modified_model(weights=edited_weights)
    model = hopcli.load("m.npz")
    assert np.array_equal(model.weights, edited_weights)
    assert model.energy([1] * 6) == pytest.approx(-edited_weights.sum() / 2)


@pytest.mark.parametrize("constant", ["PROJECTION_SCALE", "FEATURE_VERSION"])
def test_saved_features_are_recomputed_if_feature_map_changes(monkeypatch, constant):
    monkeypatch.setattr(features, constant, 2)
    network = hopcli.load(FIXTURES / "format-1" / "fitted.npz").network
    assert np.array_equal(network.extract_features(network.patterns.states), network.features)


@pytest.mark.parametrize("rule", SINGLE_LAYER_RULE_NAMES)
def test_reloaded_model_recalls_identically(work_directory, rule):
    model = hopcli.store(make_random_states(0, 3, 4, 5), list("abc"), rule, ties="up")
    probes = make_random_states(1, 30, 4, 5)
    model.save("model")
    expected = model.recall(probes)
    actual = hopcli.load("model").recall(probes)
    assert np.array_equal(actual.states, expected.states)
    assert actual.labels == expected.labels
    assert actual.energies.tolist() == expected.energies.tolist()
    assert "hopcli" in np.load("model", allow_pickle=False)


def test_format_1_model_loads():
    model = hopcli.load(FORMAT_1_MODEL)
    assert (model.rule, model.update, model.ties) == ("hebb", "sequential", "up")
    assert model.shape == (2, 3)
    assert model.weights[0].tolist() == pytest.approx([0, 0, 0, -1 / 3, 0, 0])
    assert model.recall([[1, 1, 1], [-1, -1, 1]]).labels == ["top"]


@pytest.mark.parametrize(
    ("path", "is_number_model"), [(FORMAT_1_MODEL, False), (FINE_TUNED_MODEL, True)]
)
def test_model_kind_is_detected(path, is_number_model):
    assert model_file.read_model_kind(path) == ("numbers" if is_number_model else "network")
    assert (
        model_file.read_model(str(path), lambda archive: archive.is_number_model) == is_number_model
    )


@pytest.mark.parametrize(
    ("header", "expected_kind"),
    [
        ({"comment": "x" * 2_000, "kind": "numbers"}, "numbers"),
        ({"patterns": {"kind": "numbers"}}, "network"),
    ],
)
def test_model_kind_comes_from_parsed_header(work_directory, header, expected_kind):
    write_modified_model(header)
    assert model_file.read_model_kind(Path("m.npz")) == expected_kind


def test_other_files_have_no_model_kind(work_directory):
    np.savez("arrays.npz", images=np.eye(3))
    Path("text.txt").write_text('"kind": "numbers"')
    assert model_file.read_model_kind(Path("arrays.npz")) is None
    assert model_file.read_model_kind(Path("text.txt")) is None


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"header": {"format": 99}}, "upgrade hopcli"),
        ({"header": {"format": 0}}, "corrupt"),
        ({"header": {"update": "fast"}}, "corrupt (unknown update"),
        ({"header": {"update": "glauber", "written_by": "9.0.0"}}, "hopcli 9.0.0 wrote it"),
        ({"header": {"rule": "novel", "written_by": "0.10.0"}}, "upgrade hopcli"),
        ({"weights": np.zeros((2, 2))}, "do not match"),
        ({"thresholds": np.full(6, np.nan)}, "NaN"),
    ],
)
def test_newer_or_corrupt_model_is_rejected(run_cli, changes, expected_message):
    write_modified_model(**changes)
    assert expected_message in run_cli("inspect -m m.npz", code=2).stderr


@pytest.mark.parametrize(
    ("model_name", "array_name", "value"),
    [
        *(("hebb", "divisor", value) for value in (0, -1, 1e300, 1e-300)),
        ("hebb", "factors", 1e60),
        ("hebb", "diagonal", 1e300),
        ("robust", "weights", 1e-310),
        ("robust", "thresholds", -1e300),
        ("bam", "inputs", 1e300),
        ("fitted", "projection", 1e60),
        ("ocr/fine-tuned", "steps0", 1e60),
    ],
)
def test_model_with_value_out_of_range_is_rejected(work_directory, model_name, array_name, value):
    source = FIXTURES / "format-2" / f"{model_name}.npz"
    with np.load(source) as arrays:
        edited_array = np.full(arrays[array_name].shape, value)
    write_modified_model(source=source, **{array_name: edited_array})
    with pytest.raises(hopcli.HopcliError, match="corrupt"):
        hopcli.load("m.npz")


def test_model_whose_kind_contradicts_its_layers_is_rejected(run_cli):
    write_modified_model({"kind": "hopfield"}, FIXTURES / "format-2" / "bam.npz")
    assert "corrupt" in run_cli("inspect -m m.npz", code=2).stderr


def test_gzipped_weights_and_model_are_read(run_cli):
    Path("w.toml.gz").write_bytes(gzip.compress(b"weights = [[0, 1], [1, 0]]"))
    run_cli("store --weights w.toml.gz -o m.npz")
    Path("m.npz.gz").write_bytes(gzip.compress(Path("m.npz").read_bytes()))
    run_cli("inspect -m m.npz.gz")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_model_with_changed_byte_loads_intact_or_is_rejected(
    module_directory, position_fraction, xor_mask, is_truncated
):
    data = bytearray(FORMAT_1_MODEL.read_bytes())
    index = int(position_fraction * len(data))
    data[index] ^= xor_mask
    path = module_directory / "m.npz"
    path.write_bytes(data[:index] if is_truncated else data)
    try:
        assert np.array_equal(hopcli.load(path).weights, hopcli.load(FORMAT_1_MODEL).weights)
    except hopcli.HopcliError as error:
        assert "m.npz" in str(error)


@pytest.mark.parametrize("name", ["w.toml", "w.json"])
@pytest.mark.parametrize("rule", ["storkey", "newhop"])
def test_exported_weights_give_same_network(run_cli, run_json, name, rule):
    def recall_with_model(model_name):
        return [
            (np.round(result["state"], 9).tolist(), round(result["energy"], 9), result["nearest"])
            for result in run_json(f"recall noisy.txt -m {model_name}")["results"]
        ]

    run_cli(f"store builtin:digits --rule {rule} -o a.npz")
    run_cli(f"inspect -m a.npz -o {name}")
    run_cli(f"store --weights {name} -o b.npz")
    run_cli("corrupt builtin:digits --seed 1 -o noisy.txt")
    assert recall_with_model("a.npz") == recall_with_model("b.npz")


def test_exported_weights_keep_duplicate_labels(run_cli, run_json):
    run_cli("store builtin:digits/1 builtin:digits/2 builtin:seven-segment/1 --rule hebb -o a.npz")
    run_cli("inspect -m a.npz -o w.toml")
    patterns = run_json("store --weights w.toml")["patterns"]
    assert [pattern["label"] for pattern in patterns] == list("112")
