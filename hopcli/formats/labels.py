"""Infer labels from file and directory names, for files that contain none."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from hopcli.core.errors import emit_warning

_CLASS_AND_INDEX = re.compile(r"(.+?)(?:[_-]\d+| \(\d+\))")  # 7_0, seven-2 or seven (2)
_SHORT_CLASS_NAME = re.compile(r"\w|\d\d")
_CAMERA_STEM = re.compile(r"(img|image|dsc|pxl|scan|photo|pic|sample|frame|\d{3})\D*\d.*", re.I)
_DIGIT_NAME = re.compile(
    r"((class|digit|label)[ _-]?)?(\d|zero|one|two|three|four|five|six|seven|eight|nine)", re.I
)
_SPLIT_NAME = re.compile(r"(train|test|val|dev).*", re.I)


def get_stem(path: Path) -> str:
    """Return the file name of `path` without its suffix and any further .gz."""
    return Path(path.name.removesuffix(".gz")).stem


def infer_path_labels(depths: Mapping[Path, int]) -> dict[Path, str]:
    """Return the label of every file that is not simply labeled by its stem.

    `depths` maps each path to its number of levels below the input that it was found in.
    """
    paths_by_directory: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in depths:
        paths_by_directory[path.absolute().parent].append(path)
    top_directories = {
        directory: paths for directory, paths in paths_by_directory.items() if depths[paths[0]] < 2
    }
    top_directories_are_classes = _should_label_by_directory(top_directories, all(depths.values()))

    labels: dict[Path, str] = {}
    for directory, paths in paths_by_directory.items():
        is_class_directory = top_directories_are_classes or directory not in top_directories
        if is_class_directory:
            labels |= dict.fromkeys(paths, directory.name)
        if not is_class_directory or _SPLIT_NAME.fullmatch(directory.name):
            stems = [get_stem(path) for path in paths]
            class_by_stem = _infer_classes_from_stems(stems)
            for path, stem in zip(paths, stems, strict=True):
                if stem in class_by_stem:
                    labels[path] = class_by_stem[stem]
    return labels


def _should_label_by_directory(directories: Mapping[Path, list[Path]], are_inputs: bool) -> bool:
    """Return whether `directories`, as given by photos/*, are classes and not fonts.

    `are_inputs` says that the directories themselves were given, and not their files.
    """
    if len(directories) < 2:
        return False
    names = [directory.name for directory in directories]
    stems = [get_stem(path) for paths in directories.values() for path in paths]
    if all(map(_DIGIT_NAME.fullmatch, names)) or all(map(_CAMERA_STEM.fullmatch, stems)):
        return True
    if are_inputs and all(map(_has_numbered_samples, directories.values())):
        emit_warning(f"The label is the directory, such as {names[0]}; for stems, give the files.")
        return True
    if are_inputs and all(map(str.isdecimal, stems)) and len(set(stems)) < min(len(stems), 10):
        emit_warning("The label is the stem; for directory names, give the parent directory.")
    return False


def _has_numbered_samples(paths: list[Path]) -> bool:
    """Return whether the stems of one directory's `paths` count samples, and are not digits."""
    name = paths[0].parent.name
    numbers = [get_stem(path).removeprefix(name).lstrip(" _-") for path in paths]
    if len(paths) < 2 or _SPLIT_NAME.fullmatch(name) or not all(map(str.isdecimal, numbers)):
        return False
    is_partial_count = len(paths) < 9 and numbers == list("12345678"[: len(paths)])
    return is_partial_count or max(map(len, numbers)) > 1 or (len(name) == 1 and name.isupper())


def _infer_classes_from_stems(stems: list[str]) -> dict[str, str]:
    """Map `stems` such as 7_0 and 7_1 to their class, or return {} if they encode no classes."""
    class_by_stem = {
        stem: match[1] for stem in stems if (match := _CLASS_AND_INDEX.fullmatch(stem))
    }
    class_sizes = Counter(class_by_stem.values())
    stem_set = set(stems)

    if all(map(_SHORT_CLASS_NAME.fullmatch, class_sizes)):
        # A single letter, as in a_1 and a_2, is only a prefix unless a file has that name.
        are_classes = (
            len(class_sizes) > 1 or "".join(class_sizes).isdigit() or class_sizes.keys() <= stem_set
        )
        return class_by_stem if are_classes else {}

    are_copies = all(  # seven, seven-2, seven (3)
        name in stem_set and stem[len(name)] != "_" for stem, name in class_by_stem.items()
    )
    if are_copies:
        return class_by_stem

    if len(class_sizes) < 2:
        return {}
    balanced_size = max(len(stems) // len(class_sizes), 2)
    if any(size != balanced_size for size in class_sizes.values()):
        return {}
    emit_warning(
        f"{stems[0]} is labeled {class_by_stem.get(stems[0])}, and so on; "
        "subdirectories override that."
    )
    return class_by_stem
