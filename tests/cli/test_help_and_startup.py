"""`--help`, shell completion, and the modules that a command imports."""

import pytest

from hopcli.cli.main import COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_starts_with_examples(run_cli, command):
    paragraphs = run_cli(f"{command} --help").stdout.split("\n\n")
    assert paragraphs[1].startswith("  Examples:")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_fits_80_columns(run_cli, command):
    assert max(map(len, run_cli(f"{command} --help").stdout.splitlines())) <= 80


def test_help_does_not_import_numpy(run_shell):
    assert "numpy" not in run_shell("python -X importtime -m hopcli --help").stderr


def test_shell_completion_completes_the_last_list_item(run_shell):
    result = run_shell(
        "hopcli",
        _HOPCLI_COMPLETE="bash_complete",
        COMP_WORDS="hopcli sweep --rule hebb,pro",
        COMP_CWORD="3",
    )
    assert result.stdout == "plain,hebb,projection\n"


@pytest.mark.parametrize(
    ("command_line", "unused_modules"),
    [
        ("recall noisy.txt", "numpy.ma numpy.random PIL hopcli.recognition hopcli.charts"),
        ("ocr noisy.png -q", "numpy.ma numpy.random rich hopcli.api hopcli.recognition.cells"),
    ],
)
def test_command_does_not_import_unused_modules(
    run_cli, run_shell, noisy, command_line, unused_modules
):
    run_cli("show noisy.txt -o noisy.png")
    import_log = run_shell(f"hopcli {command_line}", PYTHONPROFILEIMPORTTIME="1").stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "numpy" in imported_modules
    assert not imported_modules & set(unused_modules.split())
