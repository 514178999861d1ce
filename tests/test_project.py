"""Test the import structure, the repository layout, and the examples in the manual."""

import ast
import doctest
import importlib
import re
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT

from hopcli.cli.main import COMMANDS, cli
from hopcli.core import limits

# A package may import the packages of later layers, but no other package of its own layer.
LAYERS = (
    ("cli",),
    ("experiments", "training"),
    ("api",),
    ("recognition", "fitted"),
    ("engine", "formats"),
    ("corruption", "imaging", "charts"),
    ("core",),
)
LAYER_BY_PACKAGE = {package: index for index, layer in enumerate(LAYERS) for package in layer}
# The only packages that may import each of these libraries.
IMPORTERS_BY_LIBRARY = {
    "click": {"cli"},
    "rich": {"cli"},
    "PIL": {"formats", "cli", "training", "recognition", "core"},
}
IMAGE_PACKAGES = ("PIL", "hopcli.imaging", "hopcli.fitted", "hopcli.recognition")
SOURCE_PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "hopcli").rglob("*.py"))
}
LAYERED_MODULES = [name for name, path in SOURCE_PATHS.items() if path.parent != ROOT / "hopcli"]
DOCTEST_MODULES = [name for name, path in SOURCE_PATHS.items() if b">>> " in path.read_bytes()]
MANUAL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# The groups are the language, the title and the body.
CODE_BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
# The groups are the command and its output.
CONSOLE_COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\((?!http)([^)#]+)")


def parse_module(module):
    return ast.parse(SOURCE_PATHS[module].read_bytes())


def iter_imports(module):
    """Yield the name of each module that `module` imports anywhere, eagerly or lazily."""
    for node in ast.walk(parse_module(module)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in SOURCE_PATHS else node.module


@pytest.mark.parametrize("module", LAYERED_MODULES)
def test_imports_follow_the_layer_order(module):
    package = module.split(".")[1]
    for imported_module in iter_imports(module):
        library, _, submodule = imported_module.partition(".")
        if library != "hopcli":
            assert package in IMPORTERS_BY_LIBRARY.get(library, LAYER_BY_PACKAGE), library
        elif not submodule:  # the public API
            assert package in ("cli", "training")
        elif (imported_package := submodule.split(".")[0]) != package:
            assert LAYER_BY_PACKAGE[imported_package] > LAYER_BY_PACKAGE[package], imported_module


def test_engine_imports_no_image_code():
    image_imports = [
        (module, imported_module)
        for module in SOURCE_PATHS
        if module.startswith("hopcli.engine")
        for imported_module in iter_imports(module)
        if imported_module.startswith(IMAGE_PACKAGES)
    ]
    assert image_imports == []


def test_functions_contain_no_imports():
    """A module-level `lazy import` defers the cost and keeps the dependency visible."""
    locations = [
        f"{module}:{node.lineno}"
        for module in SOURCE_PATHS
        for function in ast.walk(parse_module(module))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert locations == []


def test_imports_form_no_cycle():
    modules = set(LAYERED_MODULES)
    graph = {module: modules.intersection(iter_imports(module)) for module in modules}
    assert set(TopologicalSorter(graph).static_order()) == modules


def test_test_directories_mirror_the_packages():
    directories = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    # The tests of `fitted` and `recognition` cover `imaging`.
    assert directories | {"imaging"} == set(LAYER_BY_PACKAGE)


def test_manual_names_every_command_and_option():
    manual = (ROOT / "docs" / "commands.md").read_text()
    for name in COMMANDS:
        assert f"## {name}" in manual
        for parameter in cli.get_command(None, name).params:
            if parameter.param_type_name != "argument":
                assert any(f"`{flag}" in manual for flag in parameter.opts), parameter


def test_manual_states_every_limit():
    manual = (ROOT / "docs" / "formats.md").read_text()
    for name, limit in vars(limits).items():
        if name.isupper():
            expected = f"{limit // 2**20} MiB" if "BYTES" in name else f" {limit:,} "
            assert expected in manual, name


def matches_output(expected, actual):
    """Return whether `actual` has exactly the lines of `expected`, where `...` skips any lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in expected.splitlines()
    )
    return re.fullmatch(pattern, actual) is not None


@pytest.mark.parametrize(
    ("expected", "is_match"),
    [
        ("a\nb\nc\n", True),
        ("a\n...\nc\n", True),
        ("...\nb\n...\n", True),
        ("a\nc\nb\n", False),
        ("c\n...\na\n", False),
        ("a\nc\n", False),
        ("a\nb\n", False),
        ("a\n.\nc\n", False),
    ],
)
def test_output_comparison_requires_the_line_order(expected, is_match):
    assert matches_output(expected, "a\nb\nc\n") == is_match


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=lambda page: page.name)
def test_manual_examples_run_and_print_the_documented_output(run_shell, work_directory, page):
    """The `console` and `python` blocks run in order, and a block with a title is a file.

    A command that is shown with no output only has to succeed.
    """
    (work_directory / "patterns").symlink_to(ROOT / "patterns")
    for language, title, body in CODE_BLOCK.findall(page.read_text()):
        if title:
            (work_directory / title).write_text(body)
        elif language == "python":
            (work_directory / "example.py").write_text(body)
            result = run_shell("python example.py")
            assert result.returncode == 0, result.stderr
        elif language == "console":
            for command, expected in CONSOLE_COMMAND.findall(body):
                # Interleave stdout and stderr as a terminal does.
                script = f"exec 2>&1\n{command}"
                result = run_shell(script, PYTHONIOENCODING="utf-8", PYTHONUNBUFFERED="1")
                transcript = f"$ {command}\n{result.stdout}"
                assert result.returncode == 0, transcript
                if expected:
                    assert matches_output(expected, result.stdout), transcript


@pytest.mark.parametrize("module", DOCTEST_MODULES)
def test_docstring_examples_print_the_documented_output(work_directory, module):
    results = doctest.testmod(importlib.import_module(module), verbose=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_manual_links_point_to_existing_files():
    for page in MANUAL_PAGES:
        for target in RELATIVE_LINK.findall(page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def read_pattern_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.glob("*/*")}


def test_top_level_patterns_equal_the_built_in_patterns():
    """They are copies, because a symlink is lost in a source archive and in a Windows checkout."""
    built_in_files = read_pattern_files(ROOT / "hopcli" / "patterns")
    assert built_in_files
    assert read_pattern_files(ROOT / "patterns") == built_in_files
    assert not (ROOT / "patterns").is_symlink()
