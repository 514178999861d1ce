"""Tours from the Hopfield–Tank network, and the parsing of city tables."""

import gzip
from itertools import permutations

import numpy as np
import pytest

import hopcli
from hopcli.experiments.city_distances import compute_distances
from hopcli.formats.cities import load_cities

DISTANCES = np.array([[0, 2, 9, 4], [2, 0, 3, 8], [9, 3, 0, 5], [4, 8, 5, 0]])


def format_tsplib(metric, body, city_count=4):
    return (
        f"NAME: t\nTYPE: TSP\nDIMENSION: {city_count}\nEDGE_WEIGHT_TYPE : {metric}\n{body}\nEOF\n"
    )


def format_explicit_tsplib(matrix_format, weights):
    body = f"EDGE_WEIGHT_FORMAT: {matrix_format}\nEDGE_WEIGHT_SECTION\n{weights}"
    return format_tsplib("EXPLICIT", body)


def test_tour_is_near_the_optimum():
    all_tours = np.array([(0, *stops) for stops in permutations(range(1, 10))])
    for seed in range(4):
        coordinates = np.random.default_rng(seed).random((10, 2))
        distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
        optimal_length = distances[all_tours, np.roll(all_tours, 1, axis=1)].sum(axis=1).min()
        result = hopcli.tsp(coordinates, restarts=128)
        assert sorted(result.tour) == list(range(10))
        assert result.length == pytest.approx(distances[result.tour, np.roll(result.tour, 1)].sum())
        assert result.length < 1.02 * optimal_length


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n3,0\n3,4\n0,4\n",
        "\ufeffcity;x;y\r\nNew York;0;0\r\nB;3,0;0\r\nC;3;4\r\nD;0;4\r\n;;\r\n",
        "# places\nNew York 0 0\nB 3 0\nC 3 4\nD 0 4",
        "My trip\nx\ty\tname\n0\t0\tA\n3\t0\tB\n3\t4\tC\n0\t4\tD\n",
        ",x,y\n0,0,0\n1,3,0\n2,3,4\n3,0,4\n",
        "id x y city name\n1 0 0 A\n2 3 0 B\n3 3 4 C\n4 0 4 D\n",
        "# x y demand\n0 0 5\n3 0 7\n3 4 9\n0 4 2\n",
        "4\nx (km) y (km)\n0 0\n3 0\n3 4\n0 4\n",
        "0,1,2\nA,0,0\nB,3,0\nC,3,4\nD,0,4\nTotal (4),6,8\n",
        "1 0 0\n2 3 0\n3 3 4\n4 0 4\n",
    ],
)
def test_city_table_variants_give_the_same_tour(run_json, text):
    result = run_json("tsp - --restarts 16", stdin=text)
    assert result["length"] == 14
    assert result["tour"][0] == 0
    assert len(result["tour"]) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [("0,0\n1,x\n2,2\n3,1\n", "line 2"), ("0,0\n1,1\n", "3 cities"), ("1,2\n" * 200, "limit")],
)
def test_invalid_city_table_is_rejected(run_cli, text, message):
    assert message in run_cli("tsp -", stdin=text, code=2).stderr


@pytest.mark.parametrize(("first_lines", "expected_count"), [("x,y\n0,1\n", 4), ("x,y\n", 3)])
def test_first_row_of_0_and_1_needs_a_header(run_cli, run_json, first_lines, expected_count):
    other_lines = "3,1\n3,5\n0,5\n"
    assert "line 1" in run_cli("tsp -", stdin=f"0,1\n{other_lines}", code=2).stderr
    result = run_json("tsp - --restarts 8", stdin=first_lines + other_lines)
    assert len(result["tour"]) == expected_count


@pytest.mark.parametrize("text", ["0 1\n3 1\n3 5\n0 5\n", "0,1,2\n1,4,2\n2,4,6\n3,1,6\n"])
def test_first_city_is_not_read_as_column_numbers(run_json, text):
    assert run_json("tsp - --restarts 8", stdin=gzip.compress(text.encode()))["length"] == 14


def test_unnamed_last_row_is_rejected(run_cli):
    assert "line 4" in run_cli("tsp -", stdin="A,0,0\nB,3,0\nC,3,4\n,0,4\n", code=2).stderr


@pytest.mark.parametrize(
    ("metric", "expected_length"),
    [("EUC_2D", 25), ("CEIL_2D", 27), ("ATT", 9), ("MAN_2D", 30), ("MAX_2D", 22)],
)
def test_tsplib_metric_rounds_each_edge(run_json, metric, expected_length):
    text = format_tsplib(metric, "NODE_COORD_SECTION\n1 0 0\n2 10.2 0\n3 7.1 5.2", 3)
    assert run_json("tsp - --restarts 8", stdin=text)["length"] == expected_length


def test_tsplib_geo_gives_published_distances(work_directory):
    body = "NODE_COORD_SECTION\n1 16.47 96.10\n2 16.47 94.44\n3 20.09 92.54\n4 22.39 93.37"
    (work_directory / "burma.tsp").write_text(format_tsplib("GEO", body))
    assert compute_distances(load_cities("burma.tsp"))[0].tolist() == [0, 153, 510, 706]


@pytest.mark.parametrize(
    ("matrix_format", "weights"),
    [
        ("FULL_MATRIX", " ".join(map(str, DISTANCES.ravel()))),
        ("UPPER_ROW", "2 9 4\n3 8\n5"),
        ("LOWER_COL", "2 9 4 3 8 5"),
        ("LOWER_ROW", "2 9 3 4 8 5"),
        ("UPPER_DIAG_ROW", "0 2 9 4 0 3 8 0 5 0"),
        ("LOWER_DIAG_ROW", "0 2 0 9 3 0 4 8 5 0\nDISPLAY_DATA_SECTION\n1 0 0\n2 1 0\n3 1 1\n4 0 1"),
    ],
)
def test_tsplib_explicit_matrix_is_read(run_cli, work_directory, matrix_format, weights):
    (work_directory / "t.tsp").write_text(format_explicit_tsplib(matrix_format, weights))
    assert np.array_equal(compute_distances(load_cities("t.tsp")), DISTANCES)
    assert "length 14," in run_cli("tsp t.tsp --restarts 8").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_tsplib("EUC_3D", "NODE_COORD_SECTION\n1 0 0 0"), "EUC_3D"),
        (format_tsplib("EXPLICIT", "").replace("TSP", "ATSP"), "ATSP"),
        (format_tsplib("EUC_2D", "NODE_COORD_SECTION\n1 0 0\n2 1 0\n3 1 1"), "DIMENSION"),
        (format_tsplib("EUC_2D", "NODE_COORD_SECTION\n1 0 0\n2 1 x\n3 1 1"), "line 7"),
        (format_explicit_tsplib("UPPER_ROW", "1 2 3"), "give 6"),
        (format_explicit_tsplib("UPPER_ROW", "1 2 3 4 5 nan"), "invalid"),
        (format_explicit_tsplib("FULL_MATRIX", "1 2 3 4 " * 4), "symmetric"),
    ],
)
def test_unsupported_or_invalid_tsplib_file_is_rejected(run_cli, text, message):
    assert message in run_cli("tsp -", stdin=text, code=2).stderr


def test_absence_of_a_valid_tour_is_reported(run_cli, run_json, monkeypatch):
    monkeypatch.setattr("hopcli.experiments.hopfield_tank.PENALTY_RANGE", (0.01, 0.02))
    cities = "0,0\n3,0\n3,4\n0,4\n5,5\n"
    assert "no valid tour" in run_cli("tsp - --restarts 4", stdin=cities, code=1).stderr
    assert run_json("tsp - --restarts 4", stdin=cities, code=1)["tour"] is None


@pytest.mark.parametrize(
    ("coordinates", "expected_length"),
    [
        ([[0, 0], [3, 0], [0, 4]], 12),
        ([[0, 0], [1, 0], [0.5, 0.75**0.5]], 3),
        ([[0, 0], [1, 0], [1, 1], [0, 1], [100, 100]], 283.72),
        ([[0, 0], [1, 0], [2, 0], [900, 0], [901, 0], [902, 0]], 1_804),
        ([[5, 5]] * 4, 0),
    ],
)
def test_degenerate_layouts_get_a_tour(coordinates, expected_length):
    assert hopcli.tsp(coordinates, restarts=32).length == pytest.approx(expected_length, rel=0.005)


def test_spreadsheet_error_is_not_read_as_a_comment(run_cli):
    assert "line 2" in run_cli("tsp -", stdin="x,y\n#DIV/0!,0\n3,0\n3,4\n0,4\n", code=2).stderr


def test_repeated_remark_is_not_read_as_a_name(run_json):
    result = run_json("tsp - --restarts 4", stdin="x,y,note\n0,0,ok\n3,0,ok\n3,4,ok\n")
    assert result["names"] == list("012")


def test_integer_length_is_exact_in_every_output(run_cli, work_directory):
    body = "NODE_COORD_SECTION\n1 0 0\n2 3000003 0\n3 0 4000004"
    (work_directory / "long.tsp").write_text(format_tsplib("EUC_2D", body, 3))
    tour = hopcli.tsp("long.tsp", restarts=8)
    for text in repr(tour), tour.plot().get_title(), run_cli("tsp long.tsp --restarts 8").stdout:
        assert "length 12000012" in text


def test_line_that_is_blank_up_to_the_length_limit_is_rejected(run_cli):
    assert "line 2" in run_cli("tsp -", stdin=f"40 30\n{' ' * 5_000},240,90\n", code=2).stderr
