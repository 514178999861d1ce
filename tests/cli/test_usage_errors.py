"""Invalid command lines exit with 2 and one actionable error; no argument is silently ignored."""

import pytest


@pytest.mark.parametrize(
    "command_line",
    [
        "corrupt builtin:digits --noise 1.5",
        "corrupt builtin:digits --noise nan",
        "corrupt builtin:digits --flips 101",
        "corrupt builtin:digits --flips 2 --noise 0.1",
        "corrupt builtin:digits --shift 1.5",
        "corrupt builtin:digits --mask 0.5 -o out.pbm",
        "recall builtin:digits --min-confidence 2",
        "corrupt builtin:digits --count 999999999",
        "corrupt builtin:digits -o out.xyz",
        "show builtin:digits --select 11",
        "show builtin:digits --select 0",
        "show builtin:digits --shape 10",
        "show builtin:runes",
        "show builtin:digits/x",
        "recall builtin:digits --shape 5x5 -m builtin:digits",
        "recall builtin:digits --order 1,2",
        "recall builtin:digits --max-steps -1",
        "recall builtin:digits --reverse",
        "store",
        "store builtin:digits --rule bam",
        "store builtin:digits --targets builtin:letters",
        "store builtin:digits --rule dense --update steepest",
        "store builtin:digits --add -o missing.npz",
        "energy",
        "energy -m builtin:digits --all-states",
        "sweep --noise 0:1:0",
        "sweep --noise 0:1:1e-9",
        "sweep --rule hebb,best",
        "sweep --min-recall 95",
        "sweep -m builtin:digits --rule hebb",
        "capacity --neurons 100000",
        "capacity --stored 0",
        "sweep builtin:letters -m builtin:digits",
        "sweep --csv -",
        "recall builtin:digits --csv new/",
    ],
)
def test_invalid_usage_prints_exactly_one_error(run_cli, command_line):
    result = run_cli(command_line, code=2)
    assert result.stdout == ""
    assert result.stderr.count("Error: ") == 1


@pytest.mark.parametrize(
    "command_line",
    [
        "sweep --trials 10 -m",
        "sweep --trials 10 --scheduler",
        "recall",
        "recall builtin:digits --expect",
        "show builtin:digits -o",
        "store builtin:digits -o",
        "store builtin:digits --targets",
        "store --weights",
        "tsp",
        "inspect --plot",
    ],
)
def test_empty_argument_is_rejected(run_cli, command_line):
    assert "empty" in run_cli(command_line, "", code=2).stderr


@pytest.mark.parametrize(
    "command_line",
    ["recall builtin:digits -m a.npz --model builtin:digits", "sweep --noise 0.1 --noise 0.2"],
)
def test_repeated_option_is_rejected(run_cli, command_line):
    assert "twice" in run_cli(command_line, code=2).stderr


@pytest.mark.parametrize(
    ("command_line", "expected_hint"),
    [
        ("recal x", "'recall'"),
        ("store builtin:digits model.npz", "put -o before it"),
        ("inspect builtin:digits -m builtin:reader", "give one"),
        ("store --weights w.txt", "weights = [["),
        ("show ansi.txt", "UTF-8"),
    ],
)
def test_common_mistake_gets_a_hint(run_cli, work_directory, command_line, expected_hint):
    (work_directory / "w.txt").write_text("0 1\n1 0\n")
    (work_directory / "ansi.txt").write_bytes("·#·\n·#·\n·#·\n".encode("cp1252"))
    assert expected_hint in run_cli(command_line, code=2).stderr


@pytest.mark.parametrize("command_line", ["sweep --noise 0:0.05:0.5", "capacity --stored 5:5:50"])
def test_range_in_matlab_order_is_rejected_with_the_correct_order(run_cli, command_line):
    start, step, stop = command_line.split()[-1].split(":")
    assert f"{start}:{stop}:{step}" in run_cli(command_line, code=2).stderr


def test_option_is_not_accepted_as_a_missing_path(run_cli, work_directory):
    assert "missing" in run_cli("recall builtin:digits/3 --csv --json", code=2).stderr
    assert not list(work_directory.iterdir())


def test_library_errors_spell_parameters_as_flags(run_cli):
    anneal_error = run_cli("recall builtin:digits --anneal", code=2).stderr
    assert "--anneal needs an initial --temperature" in anneal_error
    assert "--max-steps is -1" in run_cli("recall builtin:digits --max-steps -1", code=2).stderr


@pytest.mark.parametrize(
    ("command_line", "option", "remedy"),
    [
        ("store --weights w.toml", "--shape 1x2", None),
        ("store --weights w.toml", "--ink dark", None),
        ("store --weights w.toml", "--select 1", None),
        ("store --weights w.toml", "--beta 0", None),
        ("store builtin:digits/3", "--target-shape 10x10", "--targets builtin:letters/A"),
        ("inspect m.npz", "--temperature 0.5 --anneal", "--basins"),
        ("inspect m.npz", "--update sync", "--basins"),
        ("inspect", "--samples 5", "--attractors"),
        ("inspect --attractors --samples 5", "--plot p.png", None),
        ("energy builtin:digits/3", "--temperature 0.5", "--trajectory"),
        ("energy builtin:digits/3", "--max-steps 5", "--trajectory"),
        ("energy builtin:digits/3", "--update sync", "--trajectory"),
        ("recall builtin:digits/3 --json", "--quiet", None),
        ("recall builtin:digits/3 -q", "--trajectory", None),
        ("ocr builtin:digits/3 --json", "--quiet", None),
    ],
)
def test_option_without_effect_is_rejected(run_cli, work_directory, command_line, option, remedy):
    (work_directory / "w.toml").write_text("weights = [[0, 1], [1, 0]]")
    run_cli("store random:1 --shape 2x2 --rule hebb -o m.npz")
    assert f"Error: {option.split()[0]} " in run_cli(f"{command_line} {option}", code=2).stderr
    if remedy:
        run_cli(f"{command_line} {option} {remedy}")
