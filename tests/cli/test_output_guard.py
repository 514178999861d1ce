"""Output files are written completely, and never overwrite a user's data without --force."""

import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hopcli
from hopcli.experiments.sweep_cell import SweepCell
from hopcli.formats import atomic

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev and ulimit")


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def replace_first_occurrence(path, old_text, new_text):
    path.write_text(path.read_text().replace(old_text, new_text, 1))


@pytest.fixture
def user_files(run_cli, work_directory):
    """Fill the working directory with files that a user wrote or edited, and hopcli's outputs."""
    run_cli("show builtin:digits --select 1-3 -o photos/ --format png")
    run_cli("corrupt builtin:digits/0 -o edited/")
    replace_first_occurrence(work_directory / "edited/0.txt", "-1", "1")
    Image.new("RGB", (50, 40), "tan").save("camera.png")
    for name in ("log", "notes.txt"):
        (work_directory / name).write_text("all went well\n")
    run_cli("store builtin:digits --rule hebb -o m.npz")
    np.savez("reordered.npz", **dict(reversed(list(np.load("m.npz").items()))))
    (work_directory / "typed.txt").write_text("###\n.#.\n.#.\n")
    np.save("saved.npy", np.eye(10))
    run_cli("inspect -m m.npz -o edited.toml")
    replace_first_occurrence(work_directory / "edited.toml", "0.02", "0.5")
    spreadsheet_csv = b"source,text,confidence,doubt\r\n1.png,12.6,0.99,\r\n"
    (work_directory / "sheet.csv").write_bytes(spreadsheet_csv)
    hopcli.load("builtin:numbers").save("ocr-model.npz")


@requires_linux
def test_csv_is_appended_to_an_open_stream(run_shell, work_directory):
    result = run_shell(
        "seq 1000 > log; hopcli recall builtin:digits/3 -q --csv /dev/stdout >> log;"
        "hopcli sweep --noise 0.1,0.2 --trials 50 --csv /dev/fd/3 3>> log"
    )
    assert result.returncode == 0
    lines = (work_directory / "log").read_text().splitlines()
    assert len(lines) == 1006
    assert lines[999] == "1000"
    assert lines[1002] == "3"
    assert [path.name for path in work_directory.iterdir()] == ["log"]


@pytest.mark.parametrize(
    "command_line",
    [
        "recall -q --csv photos/0.png photos/1.png",
        "recall -q --figure photos/0.png photos/1.png",
        "energy --plot camera.png photos/1.png",
        "corrupt photos/1.png -o camera.png",
        "corrupt -o photos/0.png photos/1.png photos/2.png",
        "corrupt -o photos/1.png photos/2.png builtin:digits/1",
        "recall photos --csv log",
        "show photos -o notes.txt",
        "recall photos --csv reordered.npz",
        "corrupt builtin:digits/0 -o edited/",
        "corrupt builtin:digits/0 -o typed.txt",
        "corrupt builtin:digits/0 -o saved.npy",
        "inspect -o edited.toml",
        "recall photos --csv sheet.csv",
        "store builtin:digits --rule hebb -o ocr-model.npz",
        "store builtin:digits --rule hebb -o photos/0.png",
        "recall photos --csv sheet.csv --figure new.png -o new/",
        "ocr photos/0.png --csv sheet.csv --figure new.png",
        "sweep --noise 0.1,0.2 --trials 10 --csv sheet.csv",
        "sweep --noise 0.1 --trials 10 --csv new.csv --plot camera.png",
    ],
)
def test_user_file_is_overwritten_only_with_force(
    run_cli, work_directory, user_files, command_line
):
    original_contents = read_all_files(work_directory)
    assert "--force" in run_cli(command_line, code=2).stderr
    assert read_all_files(work_directory) == original_contents
    run_cli(command_line, "--force")


@pytest.mark.parametrize(
    "command_line",
    [
        "recall builtin:digits/3 --csv t.csv --figure f.png -o r.png",
        "recall builtin:digits/3 --figure f.gif --csv table",
        "corrupt builtin:digits --count 2 -o out/",
        "corrupt builtin:digits --mask 0.2 -o out/ --format png",
        *(
            f"corrupt builtin:digits -o out.{extension}"
            for extension in ("txt", "csv", "json", "npy", "pbm", "mat")
        ),
        *(
            f"sweep --noise 0.1 --trials 10 --csv t.csv --plot p.{extension}"
            for extension in ("png", "pdf", "svg")
        ),
        "evaluate builtin:digits --csv t.csv",
        "inspect -o w.json",
        "inspect -o w.toml",
        "corrupt builtin:digits --seed 1 -o out/ --format mat",
        "corrupt builtin:digits --mask 0.5 -o masked.txt",
        "recall builtin:digits random:3 -m builtin:digits -o ends.csv",
    ],
)
def test_command_overwrites_its_own_output(run_cli, work_directory, command_line):
    run_cli(command_line)
    first_run_paths = set(work_directory.rglob("*"))
    assert first_run_paths
    run_cli(command_line)
    assert set(work_directory.rglob("*")) == first_run_paths


@requires_linux
def test_truncated_unbuffered_output_is_an_error(run_shell):
    script = "ulimit -f 100; hopcli corrupt builtin:digits --count 200 --seed 1 > truncated.txt"
    assert run_shell(script, PYTHONUNBUFFERED="1").returncode == 2


def test_stale_files_in_the_output_directory_are_reported(run_cli):
    run_cli("corrupt builtin:digits/3 --count 3 --seed 1 -o out/")
    assert "3-3.txt" in run_cli("corrupt builtin:digits/3 --count 2 --seed 2 -o out/").stderr
    assert not run_cli("corrupt builtin:digits/3 --count 3 --seed 3 -o out/").stderr


def test_ocr_ignores_its_outputs_in_the_input_directory(run_cli):
    run_cli("show builtin:digits/3 -o in/ --format png")
    command_line = "ocr in --csv in/read.csv --figure in/boxes.png"
    run_cli(command_line)
    assert run_cli(command_line, "-q").stdout.count("\n") == 1


@pytest.mark.parametrize(
    "command_line",
    [
        *(f"corrupt builtin:digits -o out.{suffix}" for suffix in ("txt", "csv", "npy", "png")),
        "recall builtin:digits --csv out.csv",
        "recall builtin:digits/3 --figure out.png",
        "inspect -o out.json",
        "inspect --plot out.svg",
        "capacity --neurons 20 --stored 2 --trials 5 --csv out.csv",
    ],
)
def test_edited_output_is_overwritten_only_with_force(run_cli, work_directory, command_line):
    run_cli(command_line)
    (path,) = work_directory.iterdir()
    edited_content = path.read_bytes() + b"\n"
    path.write_bytes(edited_content)
    assert "has changed" in run_cli(command_line, code=2).stderr
    assert read_all_files(work_directory) == {path: edited_content}
    run_cli(command_line, "--force")
    run_cli(command_line)


@pytest.mark.parametrize(
    "command_line",
    [
        "show builtin:digits -o out.txt",
        "show builtin:digits -o out/",
        "sweep --noise 0.1,0.2 --trials 10 --csv out.csv",
        "store builtin:digits --rule hebb -o out.npz",
    ],
)
def test_identical_bytes_need_no_log_entry(run_cli, tmp_path_factory, command_line):
    run_cli(command_line)
    run_cli(command_line, env={"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("empty-cache"))})


def test_model_replaces_a_model_from_elsewhere(run_cli, model):
    run_cli("show builtin:digits --select 1-2 -o patterns/")
    model.save("m.npz")
    run_cli("store -o m.npz patterns --rule hebb")
    assert hopcli.load("m.npz").rule == "hebb"


@pytest.mark.parametrize(
    ("command", "file_names", "pattern"),
    [
        ("recall -o", "g/0/a.png g/1/a.png", "g/*/*.png"),
        ("recall -o", "m/a.txt m/b.csv m/c.png", "m/*"),
        ("corrupt -o", "a.txt b.txt other.txt", "[ab].txt"),
        ("corrupt -o", "a.txt sub/b.txt", "**/*.txt"),
        ("corrupt -o", "g/a/3.txt g/b/3.txt", "g/*"),
        ("recall --csv", "a.csv b.csv", "*.csv"),
        ("recall --figure", "a.png b.png", "*.png"),
        ("energy --plot", "a.png b.png", "*.png"),
        ("store -o", "a.txt b.txt", "*.txt"),
    ],
)
def test_first_match_of_a_glob_is_kept(run_cli, work_directory, command, file_names, pattern):
    for name in file_names.split():
        run_cli("corrupt builtin:digits/3 --seed 1 -o", name)
    original_contents = read_all_files(work_directory)
    assert "--force" in run_cli(command, *sorted(Path().glob(pattern)), code=2).stderr
    assert read_all_files(work_directory) == original_contents


def test_output_before_the_inputs_can_be_rewritten(run_cli):
    run_cli("show builtin:digits --select 1-3 -o patterns/")
    run_cli("show builtin:digits/5 -o b.txt")
    for seed in range(3):
        run_cli(f"corrupt --seed {seed} -o a.txt b.txt")
        run_cli(f"corrupt --seed {seed} -o out.txt patterns/{seed}.txt")
    assert "put the inputs before it" in run_cli("show -o a.txt b.txt", code=2).stderr
    run_cli("show b.txt -o a.txt")


def test_interrupted_rerun_keeps_the_earlier_table(run_cli, work_directory, monkeypatch):
    command_line = "sweep --noise 0.1,0.2,0.3 --jobs 1 --csv t.csv --trials"
    run_cli(command_line, 10)
    earlier_table = Path("t.csv").read_text()
    build_row = SweepCell.build_row
    built_cells = []

    def build_row_or_interrupt(cell, results):
        if built_cells:
            raise KeyboardInterrupt
        built_cells.append(cell)
        return build_row(cell, results)

    with monkeypatch.context() as patch:
        patch.setattr(SweepCell, "build_row", build_row_or_interrupt)
        assert "t.partial-1.csv" in run_cli(command_line, 20, code=130).stderr
    assert Path("t.csv").read_text() == earlier_table
    assert len(Path("t.partial-1.csv").read_text().splitlines()) == 2
    run_cli(command_line, 20)
    assert Path("t.csv").read_text() != earlier_table


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_writes_and_edits_loses_an_edit(run_cli, work_directory, seed):
    rng = random.Random(seed)
    paths = [Path(name) for name in ("a.txt", "a.csv", "a.npy", "d/3.txt")]
    for path in paths:
        run_cli("show builtin:digits/3 -o", path)
    last_written = {path: path.read_bytes() for path in paths}
    history = list(last_written.values())
    for step in range(60):
        path = rng.choice(paths)
        content = path.read_bytes()
        action = rng.choice(["write", "write", "write", "force", "modify", "copy", "undo"])
        if action == "modify":
            status = path.stat()
            index = rng.randrange(len(content))
            path.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        elif action == "copy":
            path.write_bytes(rng.choice(history))
        elif action == "undo":
            path.write_bytes(last_written[path])
        else:
            output = "d/" if path.parent.name and rng.random() < 0.5 else path
            command_line = f"corrupt builtin:digits/3 --seed {step} -o {output}"
            if action == "write" and content != last_written[path]:
                run_cli(command_line, code=2)
                assert path.read_bytes() == content
            else:
                run_cli(command_line, *["--force"] * (action == "force"))
                last_written[path] = path.read_bytes()
                assert last_written[path] != content
                history.append(last_written[path])


@requires_linux
def test_parallel_runs_replace_each_others_output(run_shell, work_directory):
    script = "seq 6 | xargs -P 6 -I{} hopcli corrupt builtin:digits --seed {} -o out/"
    result = run_shell(script, XDG_CACHE_HOME=str(work_directory / "new-cache"))
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "command_line",
    [
        "recall builtin:digits/3 --csv new/directory/out.csv",
        "show builtin:digits/3 -o new/directory/out.txt",
        "store builtin:digits --rule hebb -o new/directory/out.npz",
    ],
)
def test_output_directory_is_created(run_cli, command_line):
    run_cli(command_line)
    assert Path(command_line.split()[-1]).is_file()


def test_failed_command_creates_no_directory(run_cli, work_directory):
    run_cli("recall missing.txt --csv new/out.csv", code=2)
    assert not list(work_directory.iterdir())


def test_file_in_place_of_the_output_directory_is_reported(run_cli):
    Path("file").touch()
    assert "not a directory" in run_cli("show builtin:digits -o file/new/a.txt", code=2).stderr


def test_device_without_an_inode_is_not_stdout(monkeypatch):
    """On Windows, NUL and the console both report device 0 and inode 0."""
    device_status = os.stat_result((0o020666, *[0] * 9))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda descriptor: device_status)
        patch.setattr(Path, "stat", lambda path: device_status)
        descriptor = atomic._find_open_descriptor(Path("NUL"))
    assert descriptor is None
