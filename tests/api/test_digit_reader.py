"""Recognition of real digits: the built-in reader, fitted models and `evaluate`."""

import csv
import tracemalloc

import numpy as np
import pytest
from helpers import ROOT, format_grid, generate_handwritten_digits
from PIL import Image, ImageDraw, ImageFont, ImageOps

import hopcli
from hopcli.engine.networks.dense import DenseNetwork
from hopcli.training.handwriting import render_handwritten_digit

SEGMENTS = {
    "a": np.s_[:2, 1:9],
    "b": np.s_[:6, 7:9],
    "c": np.s_[4:, 7:9],
    "d": np.s_[8:, 1:9],
    "e": np.s_[4:, 1:3],
    "f": np.s_[:6, 1:3],
    "g": np.s_[4:6, 1:9],
}
DIGIT_SEGMENTS = [
    "abcdef",
    "bc",
    "abged",
    "abgcd",
    "fgbc",
    "afgcd",
    "afgedc",
    "abc",
    "abcdefg",
    "abfgcd",
]


def render_photo(text, size=(320, 240), height=120, position=(110, 40)):
    """Draw `text` in blue on a noisy background with a brightness gradient."""
    noise = np.random.default_rng(0).normal(0, 3, size[::-1])
    background = np.linspace(150, 230, size[0]) + noise
    image = Image.fromarray(background.astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(image).text(position, text, "darkblue", ImageFont.load_default(height))
    return image


@pytest.fixture
def photo_directory(work_directory):
    for digit in "0123456789":
        (work_directory / "photos" / digit).mkdir(parents=True)
        render_photo(digit).save(work_directory / "photos" / digit / "IMG_001.jpg")


def test_reader_file_is_at_most_one_megabyte():
    assert (ROOT / "hopcli/models/reader.npz").stat().st_size < 1_000_000


def test_photos_are_recognized_without_a_model_option(run_cli, photo_directory):
    result = run_cli("recall photos -q")
    assert result.stdout.split() == list("0123456789")
    assert "builtin:reader" in result.stderr


def test_reader_label_is_that_of_the_final_state(run_json, digits):
    ImageOps.invert(render_photo("4", (2_400, 1_800), 300, (300, 900))).save("far.png")
    (result,) = run_json("recall far.png --trajectory")["results"]
    trajectory = result["trajectory"]
    assert (result["model"], result["label"]) == ("builtin:reader", "4")
    assert np.shape(result["fitted"]) == (20, 20)
    # The bitmap's neurons start unknown, and the dynamics complete them.
    assert trajectory[0]["state"] == result["start"] == np.zeros((10, 10)).tolist()
    assert trajectory[-1]["state"] == result["state"] == digits[4].tolist()
    assert run_json("recall far.png --max-steps 0")["results"][0]["label"] is None
    assert trajectory[-1]["energy"] < trajectory[0]["energy"]


def test_image_without_digit_gets_no_label(run_cli, work_directory):
    render_photo("").save("a.jpg")
    Image.new("L", (300, 200), 255).save("b.png")
    noise = np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8)
    Image.fromarray(noise).save("c.png")
    checkerboard = (np.indices((98, 98)) // 14).sum(axis=0) % 2 == 0
    Image.fromarray(checkerboard).save("d.png")
    assert run_cli("recall . -q").stdout.split() == ["?"] * 4


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_clean_digit_in_another_font_is_never_confidently_wrong(run_cli, shift):
    for digit, segments in enumerate(DIGIT_SEGMENTS):
        bitmap = -np.ones((10, 10))
        for segment in segments:
            bitmap[SEGMENTS[segment]] = 1
        grid = format_grid(np.roll(bitmap, shift, axis=1))
        answer = run_cli("recall - -q", stdin=grid).stdout.strip()
        assert answer == str(digit) or answer.endswith("?")


@pytest.mark.parametrize(
    "corruption",
    [
        {"flips": 10},
        {"noise": 0.05},
        {"occlude": 0.3},
        {"occlude": 0.6},
        {"shift": 2},
        {"mask": 0.5},
    ],
    ids=str,
)
def test_corrupted_builtin_digits_are_not_routed_to_the_reader(model, digits, corruption):
    probes = hopcli.corrupt(np.tile(digits, (300, 1, 1)), seed=0, **corruption)
    misrouted_fraction = np.mean([row.model != model.name for row in hopcli.recall(probes).rows])
    assert misrouted_fraction < 0.002


@pytest.mark.parametrize(
    "corruption",
    [{"noise": 0.3}, {"erase": 0.6}, {"shift": 1, "occlude": 0.5, "noise": 0.05}],
    ids=str,
)
def test_builtin_digits_that_could_be_another_font_lose_little_by_routing(
    model, digits, corruption
):
    probes = hopcli.corrupt(np.tile(digits, (300, 1, 1)), seed=0, **corruption)
    expected = np.resize(list("0123456789"), len(probes))
    routed = hopcli.recall(probes)
    assert np.mean([row.model != model.name for row in routed.rows]) < 0.035
    direct_accuracy = np.mean(model.recall(probes).labels == expected)
    assert np.mean(routed.labels == expected) > direct_accuracy - 0.015


@pytest.mark.parametrize("size", [(3_000, 3), (3, 3_000), (30_000, 1)])
def test_extremely_elongated_image_is_no_digit(run_cli, size):
    Image.new("L", size, 200).save("a.png")
    assert run_cli("recall a.png -q").stdout == "?\n"


def test_model_without_fit_never_shifts_a_bitmap(run_json, digits):
    shifted = np.roll(digits[1], 3, axis=1)
    Image.fromarray(shifted.repeat(9, 0).repeat(9, 1) < 0).save("shifted.png")
    assert (
        run_json("energy shifted.png -m builtin:digits")["results"][0]["state"] == shifted.tolist()
    )


def test_fitted_model_fits_inputs_and_its_examples_are_stable(run_cli, run_json, photo_directory):
    assert run_json("store photos --fit 16x16 -o m.npz")["rule"] == "dense"
    render_photo("7", (100, 300), 70, (20, 200)).save("other.png")
    assert run_cli("recall other.png -m m.npz -q").stdout == "7\n"
    network = hopcli.load("m.npz").network
    assert np.array_equal(
        np.sign(DenseNetwork._compute_fields(network, network.patterns.states)),
        network.patterns.states,
    )


def test_evaluate_counts_no_answer_as_wrong(run_cli, run_json, work_directory, photo_directory):
    render_photo("").save("photos/3/blank.png")
    render_photo("8").save("photos/3/misfiled.png")
    evaluation = run_json("evaluate photos --baseline nearest --csv rows.csv")
    assert (evaluation["total"], evaluation["correct"], evaluation["confusion"]["3"]) == (
        12,
        10,
        {"3": 1, "8": 1, "?": 1},
    )
    assert evaluation["low"] < evaluation["accuracy"] == 10 / 12 < evaluation["high"]
    assert [row["total"] for row in evaluation["baselines"]] == [12]
    with (work_directory / "rows.csv").open() as file:
        assert sum(row["correct"] == "False" for row in csv.DictReader(file)) == 2
    assert "3 read as 8" in run_cli("evaluate photos --min-accuracy 0.9", code=1).stdout


def test_evaluate_without_matching_labels_explains_labeling(run_cli, photo_directory):
    assert "one subdirectory for each label" in run_cli("evaluate photos/3", code=2).stderr


def test_handwriting_of_unseen_writers_is_recognized(run_cli, run_json):
    rng = np.random.default_rng(7)
    for name, count in (("train", 500), ("test", 200)):
        images = [
            ImageOps.pad(render_handwritten_digit(index % 10, rng), (24, 24))
            for index in range(count)
        ]
        np.savez(
            name, images=np.pad(images, ((0, 0), (2, 2), (2, 2))), labels=np.arange(count) % 10
        )
    run_cli("store train.npz --fit 16x16 -o m.npz")
    assert run_json("evaluate test.npz -m m.npz")["accuracy"] >= 0.95
    assert run_json("evaluate test.npz")["accuracy"] >= 0.95


def test_model_without_fit_rejects_image_with_thin_strokes(run_cli):
    image = Image.new("L", (240, 240), 255)
    ImageDraw.Draw(image).line([70, 40, 170, 40, 110, 200], fill=0, width=5)
    image.save("seven.png")
    assert run_cli("recall seven.png -q").stdout == "7\n"
    assert "--fit" in run_cli("recall seven.png -m builtin:digits", code=2).stderr


def test_seven_segment_digits_are_routed_to_the_reader():
    assert hopcli.recall("builtin:seven-segment").labels == list("0123456789")


def test_peak_memory_does_not_grow_with_image_count(work_directory):
    render_photo("5", (1_200, 900), 500, (400, 100)).save("five.png")
    peak_bytes = []
    for count in (2, 2, 22):  # the first run includes the imports
        tracemalloc.start()
        assert hopcli.recall(["five.png"] * count).labels == ["5"] * count
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[2] < peak_bytes[1] + 5e6


def test_letter_bitmap_always_gets_a_doubt(run_cli, work_directory):
    (work_directory / "t.txt").write_text("#####\n..#..\n..#..\n..#..\n..#..\n")
    letters = [f"builtin:letters/{letter}" for letter in "EGHJTY"]
    assert all("?" in answer for answer in hopcli.recall("t.txt", *letters).answers)
    assert hopcli.recall("builtin:seven-segment").answers == list("0123456789")


def test_blank_example_is_skipped_unless_its_label_is_blank(run_cli, work_directory):
    run_cli("corrupt builtin:digits/4 --count 2 --seed 1 --noise 0 -o in/4/ --format png")
    Image.new("L", (40, 40), 200).save("in/4/blank.png")
    assert (
        "no foreground was found: in/4/blank.png" in run_cli("store in --fit 20x20 -o m.npz").stderr
    )
    assert run_cli("recall in/4/blank.png -m m.npz -q").stdout == "?\n"
    (work_directory / "in/4/blank.png").rename("empty.png")
    run_cli("store empty.png --add -o m.npz")
    assert run_cli("recall empty.png -m m.npz -q").stdout == "empty\n"


def draw_bar_digits():
    """Return the (10, 10, 10) digits of a font with square corners, two pixels thick."""
    bitmaps = -np.ones((10, 10, 10))
    for bitmap, segments in zip(bitmaps, DIGIT_SEGMENTS, strict=True):
        for segment in segments:
            bitmap[SEGMENTS[segment]] = 1
    return bitmaps


@pytest.mark.parametrize(("noise", "min_accuracy"), [(0.05, 0.93), (0.1, 0.88), (0.2, 0.6)])
def test_noisy_digits_in_another_font_are_recognized(noise, min_accuracy):
    result = hopcli.recall(hopcli.corrupt(np.tile(draw_bar_digits(), (40, 1, 1)), noise, seed=1))
    is_correct = np.array(result.labels) == np.resize(list("0123456789"), 400)
    assert is_correct.mean() > min_accuracy
    assert (~is_correct & (result.confidences >= 0.9)).mean() < 0.02


@pytest.mark.parametrize("levels", [{"noise": 0.1}, {"erase": 0.3}, {"mask": 0.1}], ids=str)
@pytest.mark.parametrize("scale", [2, 4])
def test_corrupted_large_bitmaps_are_recognized(levels, scale):
    large = np.pad(
        draw_bar_digits().repeat(scale, 1).repeat(scale, 2), ((0,), (3,), (5,)), constant_values=-1
    )
    result = hopcli.recall(hopcli.corrupt(np.tile(large, (5, 1, 1)), seed=1, **levels))
    assert np.mean(np.array(result.labels) == np.resize(list("0123456789"), 50)) >= 0.9


def test_small_digit_in_the_corner_of_a_grid_is_recognized(digits):
    frames = np.pad(digits, ((0, 0), (0, 10), (10, 0)), constant_values=-1)
    assert hopcli.recall(frames).labels == list("0123456789")


def test_letters_that_resemble_built_in_digits_are_not_accepted():
    assert all(hopcli.recall([f"builtin:letters/{letter}" for letter in "BDSZG"]).doubts)


@pytest.mark.parametrize("text", ["B", "7"])
def test_answer_does_not_depend_on_the_name_or_the_route(run_json, text):
    render_photo(text).save("a.png")
    reader = hopcli.load("builtin:reader")
    reader.save("copy.npz")
    views = reader.read("a.png")
    results = [
        reader.recall("a.png"),
        reader.recall(views),
        reader.recall(views.bitmaps),
        hopcli.recall(views, model=reader),
        hopcli.recall("a.png", model="copy.npz"),
    ]
    expected = hopcli.recall("a.png")
    assert (expected.answers == ["7"]) if text == "7" else all(expected.doubts)
    for result in results:
        assert result.answers == expected.answers
        assert result.confidences == pytest.approx(expected.confidences, nan_ok=True)


@pytest.mark.parametrize("foreground", [0, 255])
def test_image_of_a_noisy_grid_is_read_in_either_polarity(foreground):
    bitmaps = hopcli.corrupt(draw_bar_digits(), flips=3, seed=1)
    levels = np.where(bitmaps > 0, foreground, 255 - foreground).astype(np.uint8)
    images = [Image.fromarray(image.repeat(8, 0).repeat(8, 1)) for image in levels]
    labels = hopcli.recall(images, model="builtin:reader").labels
    assert np.mean(np.array(labels) == list("0123456789")) >= 0.9


def test_confidence_covers_the_choice_of_model():
    handwriting = np.concatenate([generate_handwritten_digits(seed) for seed in range(30)])
    probes = hopcli.corrupt(handwriting, 0.25, seed=1)
    routed = hopcli.recall(probes)
    rows = np.array(
        [row.model == "builtin:digits" and row.label is not None for row in routed.rows]
    )
    alone = hopcli.recall(probes[rows], model="builtin:digits")
    assert rows.sum() > 5
    assert np.abs(routed.confidences[rows] - alone.confidences).max() > 0.1


def test_table_of_several_models_names_each_model(run_cli):
    output = run_cli(
        "recall builtin:digits/1 builtin:digits/2 builtin:seven-segment --select 1,2,8,9"
    ).stdout
    assert [line.split()[5] for line in output.splitlines()[4:8]] == ["digits"] * 2 + ["reader"] * 2


@pytest.mark.parametrize(
    "command",
    [
        "inspect builtin:reader --attractors",
        "inspect builtin:reader --basins",
        "sweep -m builtin:reader",
        "recall builtin:digits/1 -m builtin:reader --clamp",
        "store builtin:digits/1 --add -o copy.npz",
    ],
)
def test_reader_refuses_what_needs_stored_bitmaps(run_cli, command):
    hopcli.load("builtin:reader").save("copy.npz")
    assert "recalls from learned features" in run_cli(command, code=2).stderr


def test_fitted_model_doubts_a_shape_that_it_never_stored():
    def draw_shape(kind, width):
        image = Image.new("L", (90, 90), 255)
        draw = ImageDraw.Draw(image)
        if kind == "plus":
            draw.line((15, 45, 75, 45), 0, width)
            draw.line((45, 15, 45, 75), 0, width)
        else:
            getattr(draw, kind)((15, 15, 75, 75), None, 0, width)
        return image

    labels = ["ellipse", "plus"] * 2
    examples = [draw_shape(kind, width) for kind, width in zip(labels, (4, 4, 7, 7), strict=True)]
    model = hopcli.store(hopcli.read(examples, fit=(20, 20)), labels)
    probes = [draw_shape("ellipse", 5), draw_shape("rectangle", 5), render_photo("T")]
    assert [bool(doubt) for doubt in model.recall(probes).doubts] == [False, True, True]


@pytest.mark.parametrize(
    "command",
    [
        "recall {} --figure out.png",
        "recall {} --figure out.gif",
        "recall {} --trajectory --figure out.png --plot chart.png",
        "recall {} -o out.txt --csv out.csv",
        "energy {} --trajectory --plot chart.png --json",
        "evaluate {} --baseline nearest --csv out.csv",
    ],
)
def test_every_output_works_for_inputs_of_both_models(run_cli, work_directory, command):
    render_photo("4").save("4.png")
    assert run_cli(command.format("4.png builtin:digits/7")).stdout
    for name in command.split():
        assert not name.startswith(("out.", "chart.")) or (work_directory / name).stat().st_size
