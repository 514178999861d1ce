"""The `--truth` table, and the evaluation of `ocr` against it."""

import pytest
from images import render_text

import hopcli
from hopcli.experiments.ocr_evaluation import compute_edit_distance
from hopcli.formats.ocr_images import find_images
from hopcli.formats.truth import read_truth


@pytest.fixture
def image_sources(work_directory):
    """The sources of three images in the directory `in`."""
    (work_directory / "in").mkdir()
    for name, text in {"a": "1,250.00", "b": "-7", "c": "word"}.items():
        render_text(text).save(f"in/{name}.png")
    return find_images(["in"])


@pytest.mark.parametrize(
    "table",
    [
        b'file,text\na.png,"1,250.00"\nb.png,-7\nc.png,\n',
        "\ufeffText;File;\r\n1,250.00;a.png;\r\n'-7;b.png;\r\n;;\r\n;c.png;\r\n".encode(),
        "file\ttext\nin\\a.png\t1,250.00 \n./in/b.png\t−7\nin/c.png\t\n".encode("utf-16"),
        b'May;\nid, file, text\n1, a.png, "1,250.00"\n2, b.png, -7\n3, c.png,\n3, c.png,',
    ],
)
def test_table_is_read_in_common_dialects_and_encodings(work_directory, image_sources, table):
    (work_directory / "t.csv").write_bytes(table)
    assert read_truth("t.csv", image_sources) == ["1,250.00", "-7", ""]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "line 1: the header"),
        ("a.png,1\n", "line 1: the header"),
        ("file,text\na.png,1,250.00\n", "line 2: there are more cells"),
        ("file,text\na.png\n", "line 2: there are fewer cells"),
        ("file,text\na.png,1.25E+11\n", "line 2: '1.25E"),
        ('file,text\na.png,"1\nb.png,2\n', "check its quotes"),
        ("file,text\na.png,1\n\na.png,2\n", "line 4: a.png already"),
        ("file,text\na.png,1\n", "no row names in/b.png"),
    ],
)
def test_malformed_table_is_rejected(run_cli, work_directory, image_sources, table, message):
    (work_directory / "t.csv").write_text(table)
    assert message in run_cli("evaluate in --truth t.csv", code=2).stderr
    assert message in run_cli("store in --truth t.csv -o m.npz", code=2).stderr


@pytest.mark.parametrize("command", ["store -o m.npz", "evaluate"])
def test_row_of_another_existing_file_is_rejected(run_cli, work_directory, command):
    for directory, text in ("jan", "1"), ("feb", "2"):
        (work_directory / directory).mkdir()
        render_text(text).save(f"{directory}/1.png")
        (work_directory / directory / "truth.csv").write_text(f"file,text\n1.png,{text}\n")
    assert "not feb/1.png" in run_cli(f"{command} feb --truth jan/truth.csv", code=2).stderr
    assert read_truth("feb/truth.csv", find_images(["feb"])) == ["2"]


def test_evaluate_scores_complete_strings(run_cli, run_json, work_directory, image_sources):
    (work_directory / "in" / "t.csv").write_text("file,text\na.png,1250.00\nb.png,-7\nc.png,\n")
    result = run_json("evaluate in --truth in/t.csv --csv results.csv")
    assert (result["correct"], result["total"], result["character_accuracy"]) == (2, 3, 1 - 1 / 9)
    assert result == hopcli.evaluate("in", truth="in/t.csv")
    assert run_json("evaluate in --truth in/t.csv --digits-only")["accuracy"] == 1
    assert "1,250.00" in run_cli("evaluate in --truth in/t.csv --min-accuracy 0.9", code=1).stdout
    stderr = run_cli("evaluate in --truth in/t.csv --update sync", code=2).stderr
    assert "--update is for single" in stderr
    assert "give --truth" in run_cli("evaluate in --digits-only", code=2).stderr


def test_ocr_csv_becomes_a_truth_table_when_its_source_column_is_renamed(
    run_cli, run_json, work_directory, image_sources
):
    run_cli("ocr in --csv own.csv")
    assert "rename" in run_cli("evaluate in --truth own.csv", code=2).stderr
    table_path = work_directory / "own.csv"
    table_path.write_text(table_path.read_text().replace("source", "file", 1))
    assert "--force" in run_cli("ocr in --csv own.csv", code=2).stderr
    assert run_json("evaluate in --truth own.csv")["accuracy"] == 1


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [("", "12", 2), ("12", "", 2), ("1.50", "150", 1), ("123", "231", 2)],
)
def test_edit_distance_counts_the_fewest_edits(source, target, expected):
    assert compute_edit_distance(source, target) == expected
