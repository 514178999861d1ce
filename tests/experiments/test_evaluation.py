"""How `evaluate` matches the labels of its inputs to those of the model."""

import pytest
from helpers import format_grid, make_random_states

import hopcli

PATTERNS = make_random_states(0, 3, 6, 5)


@pytest.mark.parametrize(
    ("stored_labels", "input_labels"),
    [
        (["T", "U", "Y"], ["T1", "U_2", "Y (13)"]),
        (["1", "2", "seven"], ["1-1", "2", "seven03"]),
        (["T", "T1", "U"], ["T", "T1", "U1"]),
    ],
)
def test_numbered_label_counts_as_the_stored_label(stored_labels, input_labels):
    model = hopcli.store(PATTERNS, stored_labels, "projection")
    result = hopcli.evaluate(PATTERNS, labels=input_labels, model=model, baseline="nearest")
    assert [row.truth for row in result.rows] == stored_labels
    assert result.correct == result.baselines[0].correct == 3


@pytest.mark.parametrize(
    ("stored_labels", "unknown_label"),
    [(["T", "U", "Y"], "Ynoisy"), (["1", "2", "3"], "31"), (["U", "T", "T1"], "T2")],
)
def test_label_that_the_model_lacks_is_an_error(stored_labels, unknown_label):
    model = hopcli.store(PATTERNS, stored_labels, "projection")
    with pytest.raises(hopcli.HopcliError, match=rf"lacks the inputs' labels {unknown_label} \("):
        hopcli.evaluate(PATTERNS, labels=[*stored_labels[:2], unknown_label], model=model)


def test_subdirectories_label_files_with_other_names(run_cli, run_json, work_directory):
    hopcli.store(PATTERNS, list("TUY"), "projection").save("m.npz")
    probe_directory = work_directory / "probes"
    probe_directory.mkdir()
    for name in ("T", "T1", "smudged"):
        (probe_directory / f"{name}.txt").write_text(format_grid(PATTERNS[0]))
    assert "subdirectory" in run_cli("evaluate probes -m m.npz", code=2).stderr
    assert run_json("evaluate probes/T.txt probes/T1.txt -m m.npz")["correct"] == 2

    paths = list(probe_directory.iterdir())
    (probe_directory / "T").mkdir()
    for path in paths:
        path.move_into(probe_directory / "T")
    assert run_json("evaluate probes -m m.npz")["correct"] == 3
