"""Terminal output, figures and charts."""

import re

import numpy as np
import pytest
from PIL import Image

BITMAP_COMMANDS = [
    "demo",
    "show builtin:letters",
    "store builtin:digits --rule hebb",
    "recall noisy.txt --trajectory",
]
RENDERING_COMMANDS = [
    *BITMAP_COMMANDS,
    "recall builtin:digits",
    "energy noisy.txt --trajectory",
    "inspect --attractors --samples 50",
    "sweep --noise 0.1,0.4 --trials 50 --confusion",
    "capacity --neurons 50 --stored 3,9 --trials 9",
    "evaluate noisy.txt builtin:digits",
]
LARGE_BITMAP_SIDES = (100, 200)


@pytest.mark.parametrize("command_line", RENDERING_COMMANDS)
def test_output_is_legible_in_ascii_without_color(run_cli, noisy, command_line):
    output = run_cli(command_line, charset="ascii").stdout
    assert output.isascii()
    assert "\\u" not in output
    assert "\x1b" not in output
    assert max(map(len, output.splitlines())) <= 80


@pytest.mark.parametrize("command_line", BITMAP_COMMANDS)
def test_bitmaps_fit_a_narrow_terminal(run_cli, noisy, command_line):
    output = run_cli(command_line, env={"COLUMNS": "36"}).stdout
    bitmap_lines = [line for line in output.splitlines() if "█" in line]
    assert 0 < max(map(len, bitmap_lines)) <= 36


def test_colored_output_has_the_same_text_as_plain_output(run_cli, noisy):
    command_line = "recall noisy.txt --trajectory"
    color_environment = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}
    colored_output = run_cli(command_line, env=color_environment).stdout
    assert "\x1b[" in colored_output
    assert re.sub(r"\x1b\[[\d;]*m", "", colored_output) == run_cli(command_line).stdout


def test_figures_show_the_bitmaps(run_cli, noisy, digits):
    run_cli("recall noisy.txt --figure panel.png")
    figure = np.asarray(Image.open("panel.png"))
    # Sample the center of each 20x20 cell in the template, input and result tiles.
    tiles = [figure[46:246:20, left + 10 : left + 210 : 20] == 0 for left in (16, 232, 448)]
    assert np.array_equal(tiles, np.array([digits[3], noisy, digits[3]]) > 0)
    run_cli("recall noisy.txt --figure animation.gif")
    with Image.open("animation.gif") as animation:
        assert animation.n_frames == (noisy != digits[3]).sum() + 1


@pytest.mark.parametrize(
    ("command_line", "magic_bytes"),
    [
        ("sweep --trials 20 --plot p.svg", b"<?xml"),
        ("capacity --neurons 30 --trials 5 --plot p.pdf", b"%PDF"),
        ("energy noisy.txt --plot p.png", b"\x89PNG"),
        ("inspect --plot p.png", b"\x89PNG"),
        ("tsp - --restarts 8 --plot p.png", b"\x89PNG"),
    ],
)
def test_plot_is_written_in_the_format_of_its_extension(
    run_cli, work_directory, noisy, command_line, magic_bytes
):
    run_cli(command_line, stdin="$a$,0,0\n$\\b,1,0\nc,1,1\n")
    plot_path = work_directory / command_line.split()[-1]
    assert plot_path.read_bytes().startswith(magic_bytes)


def test_plot_ignores_an_invalid_matplotlib_backend(run_shell, work_directory):
    result = run_shell("hopcli sweep --noise 0.1 --trials 10 --plot p.png", MPLBACKEND="nonesuch")
    assert result.returncode == 0
    assert (work_directory / "p.png").exists()


@pytest.mark.parametrize(
    "command_line", ["demo", "recall noisy.txt --trajectory", "recall erased.txt --trajectory"]
)
def test_demo_and_single_recall_fit_24_lines(run_cli, noisy, command_line):
    run_cli("corrupt builtin:digits/8 --erase 0.5 --shift 1 --seed 1 -o erased.txt")
    assert len(run_cli(command_line, env={"LINES": "24"}).stdout.splitlines()) < 24


@pytest.mark.parametrize(
    "command_line",
    [
        "evaluate builtin:letters -m m.npz",
        "sweep -m m.npz --noise 0.3 --trials 260 --confusion",
        *(
            f"{command} large{side}.npy --shape {side}x{side}"
            for side in LARGE_BITMAP_SIDES
            for command in ("show", "store")
        ),
    ],
)
def test_wide_tables_and_bitmaps_fit_the_terminal(run_cli, command_line):
    run_cli("store builtin:letters --rule dense -o m.npz")
    for side in LARGE_BITMAP_SIDES:
        np.save(f"large{side}.npy", np.random.default_rng(0).choice([-1, 1], (side, side)))
    assert 20 < max(map(len, run_cli(command_line).stdout.splitlines())) <= 80
