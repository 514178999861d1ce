"""Every public function has explicit typed parameters and a docstring whose example runs."""

import doctest
import inspect
import pydoc
import re
from annotationlib import Format
from typing import Any, TypeAliasType

import matplotlib
import pytest
from matplotlib import pyplot as plt

import hopcli

matplotlib.use("agg")

MODEL_METHODS = [
    "recall",
    "energy",
    "add",
    "attractors",
    "basins",
    "read",
    "reversed",
    "save",
    "plot",
]
EXPORTS = [getattr(hopcli, name) for name in hopcli.__all__]
PUBLIC_FUNCTIONS = [
    *filter(inspect.isfunction, EXPORTS),
    *(getattr(hopcli.Model, name) for name in MODEL_METHODS),
    hopcli.RecallResult.trajectory,
    hopcli.RecallResult.plot,
]

for_every_function = pytest.mark.parametrize(
    "function", PUBLIC_FUNCTIONS, ids=lambda function: function.__qualname__
)


def get_parameters(function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return [parameter for name, parameter in parameters.items() if name != "self"]


def parse_documented_names(function):
    """Return the parameter names in the Args section, where several can share one entry."""
    section = re.search(r"^Args:\n((?: +.*\n)*)", inspect.getdoc(function), re.M)
    entries = re.findall(r"^ {4}([*\w][*\w, ]*):", section[1] if section else "", re.M)
    return [name.strip("* ") for entry in entries for name in entry.split(",")]


def run_examples(documented_object, name):
    """Run the doctests of `documented_object`, which must have some and skip none."""
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(documented_object), {}, name, None, 0)
    results = doctest.DocTestRunner(verbose=False).run(test)
    plt.close("all")
    assert results.attempted > 0
    assert (results.failed, results.skipped) == (0, 0)


@for_every_function
def test_parameters_are_explicit_and_annotated(function):
    for parameter in get_parameters(function):
        assert parameter.kind is not parameter.VAR_KEYWORD, parameter.name
        assert parameter.annotation is not parameter.empty, parameter.name


@for_every_function
def test_return_type_is_not_any(function):
    return_type = inspect.signature(function).return_annotation
    if isinstance(return_type, TypeAliasType):
        return_type = return_type.__value__
    assert return_type not in (Any, "Any", inspect.Signature.empty)


@for_every_function
def test_docstring_describes_every_parameter_and_the_result(function):
    expected_names = [parameter.name for parameter in get_parameters(function)]
    assert sorted(parse_documented_names(function)) == sorted(expected_names)
    returns_value = inspect.signature(function).return_annotation is not None
    assert ("\nReturns:\n" in inspect.getdoc(function)) == returns_value


@for_every_function
def test_docstring_example_runs(function, work_directory):
    run_examples(function, function.__qualname__)


def test_package_docstring_example_runs():
    run_examples(hopcli, "hopcli")


def test_help_lists_the_dynamics_options_of_recall():
    help_text = pydoc.render_doc(hopcli.recall, renderer=pydoc.plaintext)
    assert "max_steps: int | None = None" in help_text
    assert "temperature: float = 0.0" in help_text


@pytest.mark.parametrize(
    "function",
    [
        hopcli.recall,
        hopcli.evaluate,
        hopcli.Model.recall,
        hopcli.Model.attractors,
        hopcli.Model.basins,
    ],
    ids=lambda function: function.__qualname__,
)
def test_function_accepts_every_dynamics_option(function):
    dynamics_names = {parameter.name for parameter in get_parameters(hopcli.Model.resolve_dynamics)}
    assert dynamics_names <= {parameter.name for parameter in get_parameters(function)}


@pytest.mark.parametrize(
    ("function", "options", "expected_message"),
    [
        (
            hopcli.store,
            {"truth": "t.csv", "rule": "hebb"},
            "`rule` cannot be combined with `truth`",
        ),
        (hopcli.store, {"ink": "dark"}, "`ink` applies only with `truth`"),
        (hopcli.evaluate, {"truth": "t.csv", "seed": 1}, "`seed` cannot be combined with `truth`"),
        (hopcli.evaluate, {"truth": "t.csv", "baseline": "mlp"}, "`baseline` cannot be combined"),
        (hopcli.evaluate, {"digits": 2}, "`digits` applies only with `truth`"),
    ],
)
def test_option_of_the_other_mode_is_rejected(function, options, expected_message):
    with pytest.raises(hopcli.HopcliError, match=expected_message):
        function("builtin:digits", **options)
