"""Test that warnings are attributed to the caller."""

import linecache
from contextlib import ExitStack
from functools import cached_property

import numpy as np
import pytest

import hopcli
from hopcli.core.errors import emit_warning


@pytest.mark.parametrize("function", [hopcli.corrupt, hopcli.store])
def test_warning_points_at_caller(function):
    bitmap = np.where(np.eye(8), 1, -1)
    with pytest.warns(hopcli.HopcliWarning, match="flat patterns") as records:
        function(bitmap)
    for record in records:
        assert record.filename == __file__
        assert linecache.getline(record.filename, record.lineno).strip() == "function(bitmap)"


def test_warning_skips_cached_property_frame():
    class Message(str):
        warning = cached_property(emit_warning)

    with pytest.warns(hopcli.HopcliWarning) as records:
        _ = Message("text").warning
    assert records[0].filename == __file__


def test_warning_skips_context_manager_frame():
    with pytest.warns(hopcli.HopcliWarning) as records, ExitStack() as stack:
        stack.callback(emit_warning, "text")
    assert records[0].filename == __file__
