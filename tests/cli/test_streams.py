"""Closed, full and non-UTF-8 standard streams, and the interpreter's warning options."""

import errno
import io
import locale
import sys

import pytest

from hopcli.cli import streams
from hopcli.cli.commands import show

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")


@requires_linux
@pytest.mark.parametrize(
    "command_line",
    [
        "recall builtin:digits/3 >&-",
        "recall builtin:digits/3 -q >/dev/full",
        "--help >/dev/full",
        "--version >&-",
        "show --help >/dev/full",
    ],
)
def test_unwritable_stdout_is_one_error(run_shell, command_line):
    result = run_shell(f"hopcli {command_line}")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")
    assert result.stderr.count("\n") == 1


@requires_linux
def test_closed_stdout_is_no_error_if_nothing_is_printed(run_shell):
    assert run_shell("hopcli show builtin:digits/3 -o a.txt >&-; test -s a.txt").returncode == 0


@requires_linux
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_unwritable_stderr_changes_neither_data_nor_exit_code(run_shell, redirection):
    result = run_shell(f"hopcli corrupt builtin:digits/3 {redirection}")
    assert result.returncode == 0
    assert result.stdout.startswith("# label: 3\n")
    result = run_shell(f"hopcli --unknown {redirection}")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(("platform", "expected_code"), [("win32", 141), ("linux", 2)])
def test_einval_is_a_closed_pipe_only_on_windows(run_cli, monkeypatch, platform, expected_code):
    def raise_einval(*arguments, **keywords):
        monkeypatch.setattr(sys, "platform", platform)
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(show, "print_json", raise_einval)
    run_cli("show builtin:digits/3 --json", code=expected_code)


@pytest.fixture
def latin1_locale(monkeypatch):
    """Report a Latin-1 locale, which the machine need not have installed."""
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr(locale, "getencoding", lambda: "ISO-8859-1")


@pytest.mark.parametrize(
    "command_line", ["demo", "recall builtin:digits/3 --trajectory", "inspect"]
)
def test_latin1_locale_gets_ascii_output(run_cli, latin1_locale, command_line):
    assert run_cli(command_line).stdout.isascii()


@pytest.mark.parametrize(("is_terminal", "expected"), [(True, b"\xe9"), (False, b"\xc3\xa9")])
def test_only_a_terminal_gets_the_locale_encoding(
    monkeypatch, latin1_locale, is_terminal, expected
):
    class Buffer(io.BytesIO):
        def isatty(self):
            return is_terminal

    stream = io.TextIOWrapper(Buffer(), encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        streams.configure_streams()
    print("é", end="", file=stream, flush=True)
    assert stream.buffer.getvalue() == expected


def test_warning_options_are_honored(run_shell, work_directory):
    (work_directory / "rule.py").write_text(
        "import warnings\n"
        "def build(patterns):\n"
        "    warnings.warn('obsolete call', DeprecationWarning)\n"
        "    return patterns.T @ patterns\n"
    )
    arguments = "-m hopcli store builtin:digits/3 --rule rule.py:build"
    assert run_shell(f"python {arguments}").stderr == ""
    result = run_shell(f"python -W error::DeprecationWarning {arguments}")
    assert result.returncode != 0
    assert "obsolete call" in result.stderr
