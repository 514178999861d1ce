"""Test the lookup of installed fonts."""

import pytest

from hopcli.core.errors import HopcliError
from hopcli.training import fonts


def test_missing_font_error_names_the_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "FONT_DIRECTORY", tmp_path)
    with pytest.raises(HopcliError, match=r"apt-get install .*fonts-dseg"):
        fonts.find_package_fonts({"fonts-dseg": "DSEG7*"})
