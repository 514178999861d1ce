"""Test `python -m hopcli.training`."""

import runpy
import sys

import pytest


@pytest.mark.parametrize("command_line", ["", "reader", "number numbers.npz"])
def test_invalid_command_line_is_rejected_before_training(monkeypatch, command_line):
    monkeypatch.setitem(sys.modules, "torch", None)  # so that training cannot start
    monkeypatch.setattr("sys.argv", ["training", *command_line.split()])
    with pytest.raises(SystemExit, match=r"Usage: python -m hopcli\.training reader\|numbers"):
        runpy.run_module("hopcli.training", run_name="__main__")
