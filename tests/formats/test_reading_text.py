"""Reading patterns from text, in the forms that users type and that programs export."""

import json

import numpy as np
import pytest
from helpers import FIXTURES, format_grid, make_random_states
from hypothesis import given, settings
from hypothesis import strategies as st

import hopcli

FORMS_DIRECTORY = FIXTURES / "forms"
REFERENCE_FILES = {"one": "plain.txt", "three": "blank-lines.txt"}
SAMPLE_PATHS = [
    path
    for directory in REFERENCE_FILES
    for path in sorted((FORMS_DIRECTORY / directory).iterdir())
]
BITMAPS = make_random_states(5, 3, 7, 6)
BITMAP = BITMAPS[0]


def write_and_read(directory, text, shape=None):
    """Write `text`, a string or bytes, to p.txt in `directory`, and read its patterns."""
    path = directory / "p.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return hopcli.read(path, shape=shape)


def join_values(values, separator=","):
    return separator.join(map(str, values))


def format_table(rows, separator=","):
    return "".join(join_values(row, separator) + "\n" for row in rows)


@pytest.mark.parametrize("path", SAMPLE_PATHS, ids=lambda path: path.name)
def test_sample_file_matches_its_reference(run_json, path):
    reference_path = path.with_name(REFERENCE_FILES[path.parent.name])
    expected = np.loadtxt(reference_path).reshape(-1, 10, 10).tolist()
    patterns = run_json("show --shape 10x10", path)["patterns"]
    assert [pattern["state"] for pattern in patterns] == expected
    results = run_json("energy -m builtin:digits", path)["results"]
    assert [result["state"] for result in results] == expected


SINGLE_BITMAP_FORMS = {
    "tabs": format_grid(BITMAP, "\t"),
    "trailing comma": format_grid(BITMAP, ",").replace("\n", ",\n"),
    "trailing semicolon": format_grid(BITMAP).replace("\n", ";\n"),
    "comma and space": format_grid(BITMAP, ", "),
    "quoted": format_grid(BITMAP, ",", '"1"', '"-1"'),
    "old mac lines": format_grid(BITMAP).replace("\n", "\r"),
    "double carriage returns": format_grid(BITMAP, ",").replace("\n", "\r\r\n"),
    "true and false": format_grid(BITMAP, ",", "TRUE", "FALSE"),
    "0 and 255": format_grid(BITMAP, " ", "255", "0"),
    "decimal comma and tabs": format_grid(BITMAP, "\t", "1,00", "-1,00"),
    "x and o": format_grid(BITMAP, "", "X", "O"),
    "o and dot": format_grid(BITMAP, "", "o", "."),
    "plus and minus": format_grid(BITMAP, "", "+", "-"),
    "spaced hashes with a comment": "# my digit\n" + format_grid(BITMAP, " ", "#", "."),
    "crosses in a sheet": format_grid(BITMAP, ";", "x", ""),
    "ones in a tabbed sheet": format_grid(BITMAP, "\t", "1", ""),
    "trailing comments": "% title\n#\n" + format_grid(BITMAP).replace("\n", "  # row\n"),
    "title with a number": "My digit 3\n" + format_grid(BITMAP) + "\nthe end\n",
    "pattern count": "1\n" + format_grid(BITMAP),
    "header": "a,b,c,d,e,f\n" + format_grid(BITMAP, ","),
    "numbered header": "0,1,2,3,4,5\n" + format_grid(BITMAP, ","),
    "index column": format_table([index + 1, *row] for index, row in enumerate(BITMAP)),
    "R's table": '"V1" "V2" "V3" "V4" "V5" "V6"\n'
    + format_table(([f'"{index + 1}"', *row] for index, row in enumerate(BITMAP)), " "),
    "printed data frame": "  0 1 2 3 4 5\n"
    + format_table(([index, *row] for index, row in enumerate(BITMAP)), " "),
    "table at B3": "A title,,,,,,\n,,,,,,\n"
    + format_table(["", *row] for row in BITMAP)
    + ",,,,,,\n",
    "empty rows below": format_grid(BITMAP, ",") + ",,,,,\n" * 2,
    "sep line": "sep=;\n" + format_grid(BITMAP, ";"),
    "markdown": "|a|b|c|d|e|f|\n|-|-|-|-|-|-|\n"
    + format_table((["", *row, ""] for row in BITMAP), "|"),
    "size header": "6 7\n" + format_grid(BITMAP),
    "numpy repr": f"x = np.{BITMAP!r}",
    "numpy floats": str(BITMAP.astype(float)),
    "pretty json": json.dumps(BITMAP.tolist(), indent=2),
    "json strings": json.dumps(format_grid(BITMAP, "", "#", ".").split()),
    "c array": "int d[7][6] = " + str(BITMAP.tolist()).replace("[", "{").replace("]", "}") + ";",
    "one list per line": "".join(f"{row},\n" for row in BITMAP.tolist()),
    "matlab on one line": "d = [" + format_grid(BITMAP).strip().replace("\n", "; ") + "];",
    "utf-16 without a byte order mark": format_grid(BITMAP).encode("utf-16-le"),
    "no-break spaces": format_grid(BITMAP, "\u00a0", "1", "\u20131"),
}


@pytest.mark.parametrize("shape", [None, (7, 6)])
@pytest.mark.parametrize("form", SINGLE_BITMAP_FORMS)
def test_single_bitmap_is_read_from_every_form(work_directory, form, shape):
    patterns = write_and_read(work_directory, SINGLE_BITMAP_FORMS[form], shape)
    assert patterns.bitmaps.tolist() == [BITMAP.tolist()]
    assert patterns.labels == ["p"]


FLAT_ROWS = BITMAPS.reshape(3, -1).tolist()
DEFAULT_LABELS = ["p-1", "p-2", "p-3"]
MULTIPLE_BITMAP_FORMS = {
    "labels": (
        "".join(
            f"# label: {label}\n{format_grid(bitmap)}"
            for label, bitmap in zip("abc", BITMAPS, strict=True)
        ),
        list("abc"),
    ),
    "titles": (
        "".join(f"Digit {label}\n{format_grid(bitmap)}" for label, bitmap in enumerate(BITMAPS)),
        list("012"),
    ),
    "sparse with empty rows": (
        ",,,,,\n".join(format_grid(bitmap, ",", "1", "") for bitmap in BITMAPS),
        DEFAULT_LABELS,
    ),
    "padded digit titles": (
        ",,,,,\n".join(
            f"{label},,,,,\n{format_grid(bitmap, ',')}" for label, bitmap in enumerate(BITMAPS)
        ),
        list("012"),
    ),
    "rulers": ("-----\n".join(map(format_grid, BITMAPS)), DEFAULT_LABELS),
    "empty sheet rows": (
        ",,,,,\n".join(format_grid(bitmap, ",") for bitmap in BITMAPS),
        DEFAULT_LABELS,
    ),
    "label first": (
        format_table([label, *row] for label, row in zip((7, 0, 1), FLAT_ROWS, strict=True)),
        list("701"),
    ),
    "label last": (
        format_table([*row, label] for label, row in zip("abc", FLAT_ROWS, strict=True)),
        list("abc"),
    ),
    "index and label": (
        format_table(
            [["", *range(42), "label"], *([index, *row, 1] for index, row in enumerate(FLAT_ROWS))]
        ),
        list("111"),
    ),
    "shuffled columns": (
        format_table(
            [
                [*(f"pixel{index}" for index in range(42)[::-1]), "label"],
                *([*row[::-1], 7.0] for row in FLAT_ROWS),
            ]
        ),
        list("777"),
    ),
    "stray blank line": (
        "\n".join(map(format_grid, [BITMAP[:2], BITMAP[2:], *BITMAPS[1:]])),
        DEFAULT_LABELS,
    ),
    "packed flat rows": (format_grid(FLAT_ROWS, "", "1", "0"), DEFAULT_LABELS),
    "numpy 3-d": (str(BITMAPS), DEFAULT_LABELS),
    "numpy wrapped rows": (str(np.array(FLAT_ROWS)), DEFAULT_LABELS),
    "python dict": (str(dict(zip("abc", BITMAPS.tolist(), strict=True))), list("abc")),
    "json records": (
        json.dumps(
            [{"label": label, "state": bitmap} for label, bitmap in enumerate(BITMAPS.tolist())]
        ),
        list("012"),
    ),
    "json examples": (json.dumps({"a": BITMAPS[:2].tolist(), "b": FLAT_ROWS[2]}), list("aab")),
    "json lines": ("\n".join(map(str, FLAT_ROWS)), DEFAULT_LABELS),
    "double spaced": (format_grid(BITMAPS.reshape(-1, 6)).replace("\n", "\n\n"), DEFAULT_LABELS),
}


@pytest.mark.parametrize("form", MULTIPLE_BITMAP_FORMS)
def test_multiple_bitmaps_are_read_from_every_form(work_directory, form):
    text, labels = MULTIPLE_BITMAP_FORMS[form]
    patterns = write_and_read(work_directory, text, (7, 6))
    assert patterns.bitmaps.tolist() == BITMAPS.tolist()
    assert patterns.labels == labels


@pytest.mark.parametrize("symbol", ["*", "#"])
def test_ascii_art_on_spaces_keeps_its_empty_rows(work_directory, symbol):
    bitmap = BITMAP.copy()
    bitmap[[0, 3, 6]] = bitmap[:, 5:] = -1
    trimmed = "".join(
        line.rstrip() + "\n" for line in format_grid(bitmap, "", symbol, " ").splitlines()
    )
    assert write_and_read(work_directory, trimmed, (7, 6)).bitmaps.tolist() == [bitmap.tolist()]


@pytest.mark.parametrize("separator", [",", ";"])
def test_empty_row_of_a_sparse_sheet_is_background(work_directory, separator):
    bitmap = BITMAP.copy()
    bitmap[[0, 3, 6]] = bitmap[:, [0, 5]] = -1
    text = format_grid(bitmap, separator, "1", "")
    assert write_and_read(work_directory, text).bitmaps.tolist() == [bitmap.tolist()]


@pytest.mark.parametrize("value", [1, -1])
@pytest.mark.parametrize(
    "symbols", [(" ", "1", "-1"), (",", "1", "0"), ("", "#", "."), ("", "1", "0")]
)
def test_uniform_bitmap_is_read(work_directory, symbols, value):
    text = format_grid(np.full((5, 4), value), *symbols)
    assert write_and_read(work_directory, text).bitmaps.tolist() == [[[value] * 4] * 5]


@pytest.mark.parametrize(
    "symbols",
    [
        (" ", "1", "-1", "?"),
        (",", "1", "-1", "0"),
        ("\t", "1", "0", "NaN"),
        ("", "#", ".", "?"),
        ("", "1", "0", "?"),
        (" ", "X", "O", "?"),
    ],
    ids=str,
)
def test_unknown_pixels_are_read_but_cannot_be_stored(work_directory, symbols):
    separator, foreground, background, unknown = symbols
    cell_by_value = {1: foreground, -1: background, 0: unknown}
    probe = BITMAP.copy()
    probe[0] = probe[2:5, 3:] = 0
    text = format_table(([cell_by_value[value] for value in row] for row in probe), separator)
    assert write_and_read(work_directory, text).bitmaps.tolist() == [probe.tolist()]
    with pytest.raises(hopcli.HopcliError, match=r"p\.txt: row 1, column 1 is unknown"):
        hopcli.store("p.txt")


@pytest.mark.parametrize(
    "text",
    [
        "[[0, 0], [1, -1]]",
        "[[null, NaN], [1, -1]]",
        "array([[nan, nan], [1., -1.]])",
        "x = [NaN NaN; 1 -1]",
    ],
)
def test_unknown_pixels_are_read_from_source_code(work_directory, text):
    assert write_and_read(work_directory, text).bitmaps.tolist() == [[[0, 0], [1, -1]]]


def replace_in_line(text, line_number, old, new):
    lines = text.split("\n")
    lines[line_number - 1] = lines[line_number - 1].replace(old, new, 1)
    return "\n".join(lines)


GRID_TEXT = format_grid(BITMAP)
INVALID_TEXTS = {
    "short row": (replace_in_line(GRID_TEXT, 3, "-1", ""), "line 3: this row has 5"),
    "short first row": (replace_in_line(GRID_TEXT, 1, "-1", ""), "line 1: this row has 5"),
    "short row of art": (replace_in_line(format_grid(BITMAP, "", "#", "."), 4, ".", ""), "line 4"),
    "letter": (replace_in_line(GRID_TEXT, 2, "-1", "x"), "line 2, value"),
    "letter in the first row": (replace_in_line(GRID_TEXT, 1, "-1", "l"), "line 1, value"),
    "letter in art": (
        replace_in_line(format_grid(BITMAP, "", "#", "."), 1, ".", "q"),
        "line 1, value",
    ),
    "value 2": (replace_in_line(GRID_TEXT, 5, "-1", "2"), "line 5, value .: 2 is not a pixel"),
    "value 2 among bits": (
        replace_in_line(format_grid(BITMAP, " ", "1", "0"), 6, "0", "2"),
        "line 6",
    ),
    "empty cell": (
        replace_in_line(format_grid(BITMAP, ","), 2, "1,", ",").replace("-,", ","),
        "line 2",
    ),
    "prose within a pattern": (replace_in_line(GRID_TEXT, 4, "", "oops\n"), "line 4: 'oops'"),
    "missing row": (GRID_TEXT + "\n" + GRID_TEXT + "\n" + format_grid(BITMAP[1:]), "line 17"),
    "label without rows": (GRID_TEXT + "\n# label: 2\n", "truncated"),
    "transposed": (format_grid(BITMAP.T), "transpose"),
    "patterns in columns": (format_grid(np.transpose(FLAT_ROWS)), "transpose"),
    "matlab transpose": ("d = [" + GRID_TEXT + "]';", "transposed"),
    "open bracket": (str(BITMAPS)[:-30], "truncated"),
    "elided print": (str(np.ones((50, 50), int)), r"\.\.\."),
    "truncated json": (json.dumps({"a": BITMAP.tolist()})[:-9], "line 1: not valid JSON"),
    "repeated key": ('{"a": [[1]], "a": [[1]]}', "twice"),
    "wrong size header": ("6 7 2\n" + GRID_TEXT, "line 1: this header"),
    "two empty lists": ('{"state": [], "images": []}', "give a bitmap"),
    "deep nesting": ("[" * 100_000, "limit"),
    "empty": (" \n", "empty"),
    "prose": ("Dear reader,\nthere is no digit here.\n", "no pattern"),
    "binary file": (b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03", "unsupported file format"),
}


@pytest.mark.parametrize("case", INVALID_TEXTS)
def test_invalid_text_is_rejected_with_its_location(work_directory, case):
    text, message = INVALID_TEXTS[case]
    with pytest.raises(hopcli.HopcliError, match=f"p.txt: .*{message}"):
        write_and_read(work_directory, text, (7, 6))


@pytest.mark.parametrize(
    ("rows", "columns", "other_shape"),
    [(30, 10, "10x10"), (60, 100, "10x10"), (1, 300, "10x10"), (3, 8, "1x8")],
)
def test_ambiguous_table_error_names_both_shapes(work_directory, rows, columns, other_shape):
    with pytest.raises(
        hopcli.HopcliError, match=f"`shape={rows}x{columns}` or `shape={other_shape}`"
    ):
        write_and_read(work_directory, format_grid(make_random_states(0, rows, columns)))


@pytest.fixture(scope="module")
def fuzz_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@settings(max_examples=600)
@given(
    st.sampled_from(SAMPLE_PATHS),
    st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4)), min_size=1, max_size=3
    ),
    st.booleans(),
)
def test_corrupted_file_gives_patterns_or_a_hopcli_error(fuzz_directory, path, edits, has_shape):
    data = path.read_bytes()
    for fraction, removed_count, inserted_bytes in edits:
        offset = int(fraction * len(data))
        data = data[:offset] + inserted_bytes + data[offset + removed_count :]
    try:
        patterns = write_and_read(fuzz_directory, data, (10, 10) if has_shape else None)
    except hopcli.HopcliError as error:
        assert "p.txt" in str(error)
    else:
        assert (np.abs(patterns.bitmaps) <= 1).all()


ROW_FORMATTERS = {
    "bipolar": lambda index, row: join_values(row, " "),
    "labeled bits": lambda index, row: f"{index % 10},{join_values((row + 1) // 2)}",
    "quoted labels": lambda index, row: (
        f'"a{"," if index == 550 else ""}{index % 7}",{join_values(row)}'
    ),
    "label last": lambda index, row: f"{join_values(row, ';')};d{index % 3}",
    "floats": lambda index, row: ",".join(f"{value:.3e}" for value in (index % 10, *row)),
    "grayscale": lambda index, row: f"{index % 10},{join_values((row > 0) * (index % 255))}",
}


def read_patterns_or_error(path):
    """Return the labels and 6x6 bitmaps in `path`, or the error message."""
    try:
        patterns = hopcli.read(path, shape=(6, 6))
    except hopcli.HopcliError as error:
        return str(error)
    return patterns.labels, patterns.bitmaps.tolist()


@pytest.mark.parametrize("typo", ["1", "?", "", "-", "--1", "1-", "/", "-3", "1 1", "inf", "1,1"])
@pytest.mark.parametrize("form", [*ROW_FORMATTERS, "nested", "records"])
def test_fast_path_matches_the_general_parser(work_directory, monkeypatch, form, typo):
    rows = np.random.default_rng(0).choice([-1, 1], (900, 36))
    if form in ROW_FORMATTERS:
        text = "".join(ROW_FORMATTERS[form](index, row) + "\n" for index, row in enumerate(rows))
    else:
        bitmaps = rows.reshape(-1, 6, 6).tolist()
        records = [{"label": index % 9, "state": bitmap} for index, bitmap in enumerate(bitmaps)]
        text = json.dumps(bitmaps if form == "nested" else {"patterns": records})
    offset = text.index("1", len(text) - 50)
    (work_directory / "long.txt").write_text(text[:offset] + typo + text[offset + 1 :])
    fast_result = read_patterns_or_error("long.txt")
    if typo == "1":  # the text is unchanged
        assert len(fast_result[0]) == 900
    monkeypatch.setattr("hopcli.formats.text.plain._is_plain_dialect", lambda _: False)
    monkeypatch.setattr("hopcli.formats.nested.MIN_BATCH_PIXELS", 10**9)
    assert fast_result == read_patterns_or_error("long.txt")


def test_long_prose_is_rejected(work_directory):
    text = "".join(f"It was day {day} now.\n" for day in range(50_000))
    (work_directory / "novel.txt").write_text(text)
    assert "it is mostly words" in read_patterns_or_error("novel.txt")
