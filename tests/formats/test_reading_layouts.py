"""The general rules for text: any two symbols, a header of sizes, and a label above a pattern."""

import json
import random
import string
from collections import Counter

import numpy as np
import pytest
from helpers import format_grid, make_random_states

import hopcli

LETTER_ROWS = (
    "11111 00100 00100 00100 00100 00100",
    "10001 10001 10001 10001 10001 01110",
    "10001 01010 00100 00100 00100 00100",
)
LETTERS = np.array([[list(map(int, row)) for row in rows.split()] for rows in LETTER_ROWS]) * 2 - 1
FLAT_LETTERS = LETTERS.reshape(3, -1)
NO_TITLES = ("", "", "")


@pytest.fixture
def read_text(work_directory):
    """A function that writes a text to p.txt and reads its patterns."""

    def write_and_read(text, shape=None):
        (work_directory / "p.txt").write_text(text)
        return hopcli.read("p.txt", shape=shape)

    return write_and_read


def format_drawings(symbols, titles=NO_TITLES, separator="\n", bitmaps=LETTERS, delimiter=""):
    """Return `bitmaps` drawn with the foreground and background `symbols`, under their `titles`."""
    return separator.join(
        (title and f"{title}\n") + format_grid(bitmap, delimiter, *symbols)
        for title, bitmap in zip(titles, bitmaps, strict=True)
    )


def trim_lines(text):
    return "".join(line.rstrip() + "\n" for line in text.splitlines())


RAGGED_DRAWINGS = "".join(
    line + " " * (index % 4) + "\n" for index, line in enumerate(format_drawings("O ").splitlines())
)
UNLABELED_LAYOUTS = {
    **{pair: format_drawings(pair) for pair in ("1 ", "1-", "8 ", "0 ", "0.", "$.", "%-", "#+")},
    "trimmed ones": trim_lines(format_drawings("1 ")),
    "trimmed letters": trim_lines(format_drawings("X ")),
    "spaced ones and hyphens": format_drawings("1-", delimiter=" "),
    "semicolon separator": format_drawings("10", separator=";\n"),
    "ruler in a drawing": format_drawings("#.", separator="=====\n"),
    "trailing spaces": RAGGED_DRAWINGS,
    "annotated header": "30 (pixels)\n3 (patterns)\n\n" + RAGGED_DRAWINGS,
    "one size per line": "3\n5\n6\n\n" + format_drawings("o_"),
    "pixel count of stacked patterns": "3\n30\n" + format_drawings("10", separator=""),
    "sides of flat rows": "3 6 5\n" + format_grid(FLAT_LETTERS),
    "two encodings": format_grid(LETTERS[0])
    + "\n"
    + format_drawings("10", NO_TITLES[1:], bitmaps=LETTERS[1:], delimiter=" "),
    "two encodings in JSON": json.dumps([LETTERS[0].tolist(), *(LETTERS[1:] > 0).tolist()]),
}
LABELED_LAYOUTS = {
    "header and letters": ("30\t5\t6\n" + format_drawings("10", "TUY"), "T U Y"),
    "digits without blank lines": (trim_lines(format_drawings("# ", "713", "")), "7 1 3"),
    "bits above bits": (format_drawings("10", ("1", "0", "10")), "1 0 10"),
    "count and digits": ("3\n\n" + format_drawings("#.", "365"), "3 6 5"),
    "titles": (format_drawings("#.", ("Digit 3", "letter U:", "Label: Y")), "3 U Y"),
    "words below": (format_drawings("#.", ("", "tee\n", "you\n")) + "\nwhy\n", "tee you why"),
    "words": (format_drawings(("1", "-1"), ("tee", "you", "why"), delimiter=" "), "tee you why"),
}


@pytest.mark.parametrize("shape", [None, (6, 5)])
@pytest.mark.parametrize("layout", [*UNLABELED_LAYOUTS, *LABELED_LAYOUTS])
def test_layout_gives_bitmaps_and_labels(read_text, layout, shape):
    text, labels = LABELED_LAYOUTS.get(layout) or (UNLABELED_LAYOUTS[layout], "p-1 p-2 p-3")
    patterns = read_text(text, shape)
    assert patterns.bitmaps.tolist() == LETTERS.tolist()
    assert patterns.labels == labels.split()


@pytest.mark.parametrize(
    ("title", "label"),
    [("Digit 3", "3"), ("7", "7"), ("tee", "tee"), ("My letter", "p"), ("30", "p")],
)
def test_title_of_single_pattern_is_its_label_unless_prose_or_size(read_text, title, label):
    assert read_text(f"{title}\n{format_grid(LETTERS[0])}").labels == [label]


@pytest.mark.parametrize("separator", [",", " ", "\t", ": "])
def test_label_may_precede_flat_drawing(read_text, separator):
    bitmaps = LETTERS[:, :5]
    rows = format_grid(bitmaps.reshape(3, -1), "", "X", ".").split()
    text = "".join(f"{label}{separator}{row}\n" for label, row in zip("TU7", rows, strict=True))
    assert read_text(text).bitmaps.tolist() == bitmaps.tolist()
    assert read_text(text).labels == list("TU7")


def test_header_of_bits_is_not_a_row(read_text, digits):
    text = "10\n100\n" + format_drawings("10", [""] * 10, bitmaps=digits)
    assert read_text(text).bitmaps.tolist() == digits.tolist()


def test_first_row_with_a_typo_is_not_a_label(read_text):
    with pytest.raises(hopcli.HopcliError, match="line 1, value 3: '2' is not a pixel"):
        read_text("11211\n" + format_grid(LETTERS[0, 1:], "", "1", "0"))


def test_header_restores_trimmed_columns(read_text):
    bitmaps = np.pad(LETTERS, ((0, 0), (0, 0), (0, 2)), constant_values=-1)
    text = "7 6\n" + trim_lines(format_drawings("* ", bitmaps=bitmaps))
    assert read_text(text).bitmaps.tolist() == bitmaps.tolist()


@pytest.mark.parametrize("titles", [NO_TITLES, "713"])
def test_wrong_header_error_names_its_line_and_both_remedies_work(read_text, titles):
    drawings = format_drawings("o_", titles)
    with pytest.raises(hopcli.HopcliError, match=r"line 2: this header .* correct .* delete"):
        read_text("3\n10\n\n" + drawings)
    for header in ("3\n30\n\n", "3\n\n"):
        assert read_text(header + drawings).bitmaps.tolist() == LETTERS.tolist()


def test_header_without_sides_asks_for_shape_which_works(read_text):
    rows = np.c_[FLAT_LETTERS, range(3)]
    text = "3\t30\t1\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows)
    with pytest.raises(hopcli.HopcliError, match=r"line 1: .* `shape=RxC`"):
        read_text(text)
    assert read_text(text, (6, 5)).bitmaps.tolist() == LETTERS.tolist()
    assert read_text(text, (6, 5)).labels == list("012")


def test_symbols_of_equal_rank_are_rejected_and_the_remedy_works(read_text):
    text = "\n" + format_drawings("BW")
    with pytest.raises(hopcli.HopcliError, match=r"line 2: either .* with 1, and the other with 0"):
        read_text(text)
    assert read_text(text.replace("B", "1").replace("W", "0")).bitmaps.tolist() == LETTERS.tolist()


@pytest.mark.parametrize(
    "region", [np.s_[:, :4], np.s_[:, 6:], np.s_[:, :1], np.s_[:4], np.s_[3:7]]
)
@pytest.mark.parametrize("value_format", ["{}", "{}.0"])
def test_empty_cells_are_not_cropped_and_the_remedy_works(read_text, digits, region, value_format):
    probe = digits[8].copy()
    probe[region] = 0

    def format_csv(unknown):
        rows = (
            [value_format.format(pixel) if pixel else unknown for pixel in row] for row in probe
        )
        return "".join(",".join(row) + "\n" for row in rows)

    if value_format != "{}" or region != np.s_[3:7]:  # between integers, empty rows are separators
        with pytest.raises(hopcli.HopcliError, match=r"line \d: empty rows or columns .* write \?"):
            read_text(format_csv(""))
    assert read_text(format_csv("?")).bitmaps.tolist() == [probe.tolist()]


def test_shape_confirms_that_empty_cells_are_a_margin(read_text):
    text = "".join(f",,{line}\n" for line in format_grid(LETTERS[0], ",").splitlines())
    with pytest.raises(hopcli.HopcliError, match="`shape=6x5`"):
        read_text(text)
    assert read_text(text, (6, 5)).bitmaps.tolist() == LETTERS[:1].tolist()


def test_trailing_comma_in_json_leaves_strings_unchanged(read_text):
    assert read_text(r'{"a,]\",}": [[1,-1],[-1,1,],],}').labels == ['a,]",}']


def generate_layout(rng):
    """Return a random text, and the bitmaps and the labels (or None) that it was written from."""
    count, height, width = rng.randint(1, 4), rng.randint(4, 7), rng.randint(4, 7)
    bitmaps = make_random_states(rng.randrange(10**6), count, height, width)
    bitmaps[:, :, 0] = bitmaps[:, 0, -1] = 1  # a margin of spaces would be invisible
    bitmaps[:, 1, 1] = -1
    # The foreground is a conventional symbol, or the background is, or neither is.
    others = sorted(set(string.ascii_letters + "23456789!$%&/:<=>^~") - set("xXoO"))
    symbols = rng.choice(
        [
            (rng.choice("#*X@1█"), rng.choice([*" .-_0oO+", *rng.sample(others, 4)])),
            (rng.choice([*"oO+", *rng.sample(others, 4)]), rng.choice(" .-_0")),
            rng.sample(others, 2),
            ("1", "-1"),
        ]
    )
    delimiter = " " if "-1" in symbols else "" if " " in symbols else rng.choice(["", "", " ", ","])
    labels = (
        rng.sample(["A", "T", "8", "9", "12", "one", "cat"], count) if rng.random() < 0.5 else None
    )
    title_format = rng.choice(["{}", "Digit {}", "# label: {}"])
    titles = [title_format.format(label) for label in labels] if labels else [""] * count
    separator = rng.choice(["\n", ""]) if labels else "\n"
    sizes = rng.choice(
        [[], [count], [height, width], [height, width, count], [height * width, count]]
    )
    header = "".join(f"{size}{rng.choice(' \n')}" for size in sizes).strip()
    drawings = format_drawings(symbols, titles, separator, bitmaps, delimiter)
    return (header and header + "\n") + drawings, bitmaps, labels, set(symbols) <= set(others)


def test_any_layout_reads_back_equal_or_is_rejected_with_a_reason(read_text):
    rng = random.Random(0)
    outcomes = Counter()
    for _ in range(500):
        text, bitmaps, labels, is_ambiguous = generate_layout(rng)
        try:
            patterns = read_text(text)
        except hopcli.HopcliError as error:
            assert "; " in str(error), text  # the remedy follows the semicolon
            outcomes["ambiguous" if is_ambiguous else "rejected"] += 1
        else:
            assert patterns.bitmaps.tolist() == bitmaps.tolist(), text
            assert patterns.labels == labels or not labels, text
            outcomes["read"] += 1
    assert outcomes["rejected"] < outcomes["read"] / 10
