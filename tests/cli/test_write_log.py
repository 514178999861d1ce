"""The log of written files is bounded, and a command works without it."""

import sys
from contextlib import closing
from pathlib import Path

import pytest

from hopcli.cli import write_log
from hopcli.cli.write_log import LOG_FILE_NAME, LogEntry, WriteLog, get_cache_directory


@pytest.fixture
def log_path(tmp_path_factory, monkeypatch):
    """Select an empty cache directory, and return the path of the log in it."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    return get_cache_directory() / LOG_FILE_NAME


@pytest.mark.parametrize(
    ("platform", "variables", "expected_directory"),
    [
        ("linux", {}, "/home/a/.cache"),
        ("linux", {"XDG_CACHE_HOME": "relative"}, "/home/a/.cache"),
        ("darwin", {}, "/home/a/Library/Caches"),
        ("darwin", {"XDG_CACHE_HOME": "/cache"}, "/cache"),
        ("win32", {"LOCALAPPDATA": "/local"}, "/local"),
    ],
)
def test_cache_directory_follows_the_platform(monkeypatch, platform, variables, expected_directory):
    with monkeypatch.context() as patch:
        for name, value in {"HOME": "/home/a", "XDG_CACHE_HOME": "", **variables}.items():
            patch.setenv(name, value)
        patch.setattr(sys, "platform", platform)
        directory = get_cache_directory()
    assert directory == Path(expected_directory, "hopcli")


def test_oldest_entries_are_evicted(log_path, monkeypatch):
    monkeypatch.setattr(write_log, "MAX_ENTRIES", 3)
    with closing(WriteLog()) as log:
        for name in "abcade":
            log.set_entry(Path(name), LogEntry(b"content", b"invocation"))
        assert [name for name in "abcde" if log.get_entry(Path(name))] == ["a", "d", "e"]


@pytest.mark.parametrize("is_directory_blocked", [True, False])
def test_unusable_cache_permits_new_files_only(run_cli, log_path, is_directory_blocked):
    if is_directory_blocked:
        log_path.parent.touch()
    else:
        log_path.mkdir(parents=True)
    assert not run_cli("corrupt builtin:digits --seed 1 -o a.txt").stderr
    run_cli("sweep --noise 0.1,0.2 --trials 10 --csv t.csv")
    assert len(Path("t.csv").read_text().splitlines()) == 3
    assert "XDG_CACHE_HOME" in run_cli("corrupt builtin:digits --seed 2 -o a.txt", code=2).stderr


def test_corrupt_log_is_replaced(run_cli, log_path):
    log_path.parent.mkdir()
    log_path.write_bytes(b"not a database" * 100)
    run_cli("corrupt builtin:digits --seed 1 -o a.txt")
    run_cli("corrupt builtin:digits --seed 2 -o a.txt")


def test_command_without_an_output_creates_no_log(run_cli, log_path):
    run_cli("recall builtin:digits/3")
    assert not log_path.parent.exists()
