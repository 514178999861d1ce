"""Define the fixtures that the test modules share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import hopcli
from hopcli.cli.main import cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_directory(tmp_path_factory):
    """Point hopcli and its subprocesses to a temporary cache directory, and return its path."""
    path = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_CACHE_HOME", str(path))
        yield path


@pytest.fixture(scope="session")
def digits():
    """Return the built-in digits as a (10, 10, 10) array."""
    return hopcli.read("builtin:digits").bitmaps


@pytest.fixture(scope="session")
def model():
    """Return the built-in model of `digits`."""
    return hopcli.load("builtin:digits")


@pytest.fixture
def work_directory(tmp_path, monkeypatch):
    """Change to an empty temporary directory, and return its path."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_cli(work_directory):
    """Return a function that runs a command line in this process and asserts its exit code.

    `command_line` is split at whitespace; `extra_arguments` are appended without splitting.
    """

    def run_cli(command_line, *extra_arguments, code=0, stdin=None, env=None, charset="utf-8"):
        result = CliRunner(charset=charset).invoke(
            cli,
            [*command_line.split(), *map(str, extra_arguments)],
            input=stdin,
            env={"COLUMNS": "80", **(env or {})},
            catch_exceptions=False,
        )
        assert result.exit_code == code, result.output
        return result

    return run_cli


@pytest.fixture
def run_json(run_cli):
    """Return a function like `run_cli` that adds `--json` and parses the output."""

    def run_json(command_line, *extra_arguments, **options):
        return json.loads(run_cli(command_line, *extra_arguments, "--json", **options).stdout)

    return run_json


@pytest.fixture
def run_shell(work_directory):
    """Return a function that runs a Bash script with `hopcli` on PATH, and extra `variables`."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_shell(script, **variables):
        environment = {**os.environ, "PATH": search_path, "COLUMNS": "80", **variables}
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

    return run_shell


@pytest.fixture
def noisy(run_cli):
    """Write the digit 3 with 20% noise to noisy.txt, and return its bitmap."""
    run_cli("corrupt builtin:digits/3 --noise 0.2 --seed 1 -o noisy.txt")
    return hopcli.read("noisy.txt").bitmaps[0]
