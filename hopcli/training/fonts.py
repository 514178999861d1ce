"""Find the fonts of Debian's packages."""

import fnmatch
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from hopcli.core.errors import HopcliError

FONT_DIRECTORY = Path("/usr/share/fonts")


def find_package_fonts(file_patterns: Mapping[str, str]) -> list[list[Path]]:
    """Return the font paths of each package, or raise an error that lists the missing packages.

    `file_patterns` maps a package to file names and glob patterns, separated by spaces. Of two
    files with the same name, the later path is used: liberation2/ over the older liberation/.
    """
    path_by_name = {path.name: path for path in sorted(FONT_DIRECTORY.rglob("*.[ot]tf"))}
    package_fonts = []
    missing_packages = []
    for package, patterns in file_patterns.items():
        matches = [fnmatch.filter(path_by_name, pattern) for pattern in patterns.split()]
        if not all(matches):
            missing_packages.append(package)
        package_fonts.append([path_by_name[name] for name in chain.from_iterable(matches)])
    if missing_packages:
        raise HopcliError(f"fonts are missing; run: apt-get install {' '.join(missing_packages)}")
    return package_fonts
