"""User-defined storage rules, passed as a function or as FILE.py:NAME."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import ModuleType
from zlib import crc32

import numpy as np
import pytest

import hopcli
from hopcli.engine.rules.custom import CustomRule

RULE_FILE_SOURCE = """
import pathlib
from sibling import SCALE
pathlib.Path("imported").touch()

def custom(x):
    print("storing")
    return SCALE * x.T @ x / x.shape[1]

def raise_error(x):
    return x.missing

def exit_process(x):
    raise SystemExit(0)
"""


@pytest.fixture
def rule_file(work_directory):
    """Write lab/rules.py, which creates the file "imported" whenever it is executed."""
    (work_directory / "lab").mkdir()
    (work_directory / "lab" / "rules.py").write_text(RULE_FILE_SOURCE)
    (work_directory / "lab" / "sibling.py").write_text("SCALE = 1")


def test_function_works_like_a_builtin_rule(digits):
    def hebb(patterns):  # the name collides with the built-in rule on purpose
        patterns *= 1  # the rule receives a writable copy
        return patterns.T @ patterns / 100

    model = hopcli.store(digits, rule=hebb)
    assert np.allclose(model.weights, hopcli.store(digits, rule="hebb").weights)
    assert hopcli.store(digits, rule=hebb, keep_diagonal=True).weights[0, 0] == 0.1
    assert hopcli.store(digits, rule=lambda x: (hebb(x), 0.5)).thresholds.tolist() == [0.5] * 100
    rules = ["hebb", hebb, lambda x: hebb(x), lambda x: -hebb(x)]
    for table in (
        hopcli.sweep(digits[:2], rule=rules, noise=0.2, trials=99, jobs=2),
        hopcli.capacity(50, 4, rules, trials=99, jobs=2),
    ):
        assert [row.rule for row in table.rows] == ["hebb", "hebb-2", "lambda", "lambda-2"]
        rates = [row.rate for row in table.rows]
        assert rates[0] == rates[1] == rates[2] > rates[3]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda x: x @ x.T, r"shape \(10, 10\); return weights of shape \(100, 100\)"),
        (lambda x: x.T @ x * np.nan, "NaN"),
        (lambda x: x.T @ x * 1j, "numbers only"),
        (lambda x: x.T @ x * 1e300, "scale them down"),
        (lambda x: (x.T @ x, [1, 2]), "thresholds have shape"),
        (lambda x: None, "returned nothing"),
        (lambda x: 1 // 0, r"test_custom_rules.py, line \d+: ZeroDivisionError"),
        (lambda: 1, "TypeError"),
    ],
)
def test_invalid_function_raises_an_error_that_names_the_rule(digits, rule, message):
    with pytest.raises(hopcli.HopcliError, match=f"rule lambda: .*{message}"):
        hopcli.store(digits, rule=rule)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lab/rules.py:raise_error", "rules.py, line 11: AttributeError"),
        ("lab/rules.py:exit_process", "SystemExit"),
        ("lab/rules.py:other", "no function 'other'"),
        ("lab/none.py:custom", "no such file"),
        ("no_module:custom", "No module named"),
        ("lab/rules.py", "FILE.py:NAME"),
    ],
)
def test_invalid_spec_is_a_usage_error_in_every_command(run_cli, rule_file, spec, message):
    for command in ("store builtin:digits", "sweep", "capacity"):
        assert message in run_cli(f"{command} --rule {spec}", code=2).stderr


def test_only_the_rule_flag_executes_user_code(run_cli, run_json, work_directory, rule_file):
    assert run_json("store random:3 --rule lab/rules.py:custom -o m.npz")["rule"] == "custom"
    (work_directory / "imported").unlink()
    assert run_cli("recall random:3 -m m.npz -q").stdout.split() == list("012")
    assert "give --rule again" in run_cli("store random:1 --seed 1 --add -o m.npz", code=2).stderr
    arrays = dict(np.load("m.npz"))
    for key, exit_code in (("own_rule", 0), ("rule", 2)):
        header = json.loads(arrays["hopcli"].item()) | {key: "lab/rules.py:custom"}
        np.savez("edited.npz", **arrays | {"hopcli": json.dumps(header).encode()})
        run_cli("inspect -m edited.npz", code=exit_code)
        run_cli("store random:1 --add -o edited.npz", code=2)
    assert not (work_directory / "imported").exists()
    summary = run_json("store random:1 --seed 1 --add -o m.npz --rule lab/rules.py:custom")
    assert len(summary["patterns"]) == 4


def test_workers_load_the_rule_file(run_json, rule_file, monkeypatch):
    monkeypatch.setattr("hopcli.experiments.executors.SERIAL_WARMUP_SECONDS", -1)
    monkeypatch.setattr("hopcli.experiments.executors.MIN_PARALLEL_SECONDS", -1)
    command = "capacity --neurons 40 --stored 3,6 --trials 99 --rule lab/rules.py:custom,hebb"
    rows = run_json(command, "--jobs", 2)["rows"]
    assert rows == run_json(command, "--jobs", 1)["rows"]
    assert [row["rate"] for row in rows[:2]] == [row["rate"] for row in rows[2:]]


def test_rule_file_with_another_checksum_is_rejected(work_directory):
    path = work_directory / "custom.py"
    path.write_text("def rule(p): return p.T @ p")
    original_rule = CustomRule.from_source("custom.py:rule")
    patterns = hopcli.read("builtin:digits")
    path.write_text("def rule(p): return -p.T @ p")
    with pytest.raises(hopcli.HopcliError, match="a worker has another version"):
        original_rule(patterns)
    edited_rule = replace(original_rule, checksum=crc32(path.read_bytes()))
    expected_weight = -10 * np.mean(np.prod(patterns.states[:, [0, 9]], 1))
    assert edited_rule(patterns).weights.matrix[0, 9] == expected_weight


def test_add_keeps_the_diagonal_of_a_custom_rule(run_cli, rule_file):
    run_cli("store builtin:digits/1 --rule lab/rules.py:custom --keep-diagonal -o m.npz")
    run_cli("store builtin:digits/2 --rule lab/rules.py:custom --add -o m.npz")
    assert hopcli.load("m.npz").weights.diagonal().tolist() == [0.02] * 100


@pytest.mark.parametrize(
    ("helper_path", "rule_source"),
    [
        ("utils.py", "import utils\ndef rule(x): return utils.SIGN * x.T @ x"),
        ("utils.py", "def rule(x):\n    import utils\n    return utils.SIGN * x.T @ x"),
        ("utils/signs.py", "from utils.signs import SIGN\ndef rule(x): return SIGN * x.T @ x"),
    ],
    ids=["module", "import-at-call", "namespace-package"],
)
def test_each_rule_imports_the_helper_in_its_directory(
    run_json, work_directory, helper_path, rule_source
):
    for name, sign in (("a", -1), ("b", 1)):
        path = work_directory / name / helper_path
        path.parent.mkdir(parents=True)
        path.write_text(f"SIGN = {sign}")
        (work_directory / name / "rule.py").write_text(rule_source)
    for command in ("sweep random:2 --noise 0.1", "capacity --stored 2"):
        rows = run_json(f"{command} --trials 20 --rule a/rule.py:rule,b/rule.py:rule")["rows"]
        assert [row["rate"] for row in rows] == [0, 1]
    assert "utils" not in sys.modules


def test_rule_and_caller_keep_their_modules_of_one_name(digits, rule_file, monkeypatch):
    caller_module = ModuleType("sibling")
    monkeypatch.setitem(sys.modules, "sibling", caller_module)
    assert hopcli.store(digits, rule="lab/rules.py:custom").weights.any()
    assert sys.modules["sibling"] is caller_module


def test_threads_that_load_rules_restore_stdout(digits, work_directory, monkeypatch):
    """The first rule waits for the second to start, which a lock must prevent."""
    events = ModuleType("events")
    events.first_started, events.second_started, events.first_finished = (
        threading.Event() for _ in range(3)
    )
    monkeypatch.setitem(sys.modules, "events", events)
    (work_directory / "rules.py").write_text(
        "from events import *\n"
        "def first(x): first_started.set(); second_started.wait(0.2); return x.T @ x\n"
        "def second(x): second_started.set(); first_finished.wait(5); return x.T @ x\n"
    )
    stdout, search_path = sys.stdout, list(sys.path)
    with ThreadPoolExecutor(2) as executor:
        first_future = executor.submit(hopcli.store, digits, rule="rules.py:first")
        first_future.add_done_callback(lambda _: events.first_finished.set())
        assert events.first_started.wait(30)
        executor.submit(hopcli.store, digits, rule="rules.py:second").result()
        first_future.result()
    assert sys.stdout is stdout
    assert sys.path == search_path


@pytest.mark.parametrize("jobs", [1, 2])
def test_output_from_c_goes_to_stderr(run_shell, work_directory, jobs):
    (work_directory / "rules.py").write_text(
        "import ctypes, os\n"
        "def rule(x):\n"
        "    os.write(1, b'unbuffered')\n"
        "    ctypes.CDLL(None).puts(b'buffered text')\n"
        "    return x.T @ x\n"
    )
    (work_directory / "main.py").write_text(
        "from hopcli.cli.main import main\n"
        "from hopcli.experiments import executors\n"
        "executors.SERIAL_WARMUP_SECONDS = executors.MIN_PARALLEL_SECONDS = -1\n"
        "executors.count_cores = lambda: 2\n"
        "main()\n"
    )
    process = run_shell(
        f"python main.py capacity --stored 2 --trials 100 --rule rules.py:rule --jobs {jobs} --json"
    )
    assert json.loads(process.stdout)["rows"][0]["rate"] == 1
    assert process.stderr.count("unbuffered") == process.stderr.count("buffered text") == 2
