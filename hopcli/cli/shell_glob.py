"""Detect an output path that may be the first match of a shell glob, as in `-o photos/*.png`."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path


def find_following_inputs(arguments: Sequence[str], output: Path) -> list[Path]:
    """Return the existing paths that directly follow the option value `output` in `arguments`."""
    for index in range(1, len(arguments)):
        if arguments[index - 1].startswith("-") and Path(arguments[index]) == output:
            return [*map(Path, takewhile(os.path.lexists, arguments[index + 1 :]))]
    return []


def is_possible_expansion(output: Path, inputs: Sequence[Path]) -> bool:
    """Return whether a shell could have expanded one glob to `output` followed by `inputs`."""
    if not inputs or not _can_sort_before(str(output), str(inputs[0])):
        return False
    has_same_suffix = output.suffix == inputs[0].suffix
    has_same_depth = len(output.parts) == len(inputs[0].parts)
    if has_same_suffix and has_same_depth and output.suffix:
        return True
    # Paths that are less alike need a broad glob, which would not have skipped similar files.
    return (has_same_suffix or has_same_depth) and _includes_similar_files({output, *inputs})


def _can_sort_before(first: str, second: str) -> bool:
    """Return whether `first` precedes `second` in the order of some shell and locale."""
    sort_keys: list[Callable[[str], str]] = [
        str,
        str.casefold,
        lambda text: re.sub(r"[\W_]", "", text.casefold()),  # ignoring punctuation
        lambda text: re.sub(r"\d+", lambda match: match[0].zfill(20), text),  # 2 before 10
    ]
    return any(key(first) < key(second) for key in sort_keys)


def _includes_similar_files(paths: set[Path]) -> bool:
    """Return whether `paths` has every sibling with their prefix and one of their suffixes."""
    prefix = min(path.name for path in paths)
    while not all(path.name.startswith(prefix) for path in paths):
        prefix = prefix[:-1]
    file_types = {(path.suffix, path.is_dir()) for path in paths}
    return all(
        sibling in paths
        for directory in {path.parent for path in paths}
        for sibling in directory.glob("[!.]*")
        if sibling.name.startswith(prefix) and (sibling.suffix, sibling.is_dir()) in file_types
    )
