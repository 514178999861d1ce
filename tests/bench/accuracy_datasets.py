"""Measure recognition accuracy on external data sets, and check their known answers."""

import time

import numpy as np
from common import DATA_DIRECTORY, IMAGE_GLOB, check_data, print_header, print_row

import hopcli

MNIST_TEST_SET = "mnist/t10k-images-idx3-ubyte.gz"
# The textbook digits' recall rates, in percent, at 10%, 20% and 30% noise.
TEXTBOOK_RECALL_RATES = frozendict(
    hebb=(13.7, 12.1, 10.9), projection=(89.5, 62.1, 30.2), newhop=(80.6, 43.1, 14.9)
)
KTH_ENERGIES = (-719.6953125, -682.8203125, -731.125)
PNGSUITE_IMAGE_COUNT = 161


def print_digit_table():
    """Print the accuracy of `--fit` models and of `builtin:reader` on single digits."""

    def print_accuracy_row(name, model, test_set):
        result = hopcli.evaluate(DATA_DIRECTORY / test_set, model=model)
        interval = f"{100 * result.low:.1f}–{100 * result.high:.1f}"
        accepted_errors = sum(row.doubt is None and not row.correct for row in result.rows)
        print_row(
            name,
            test_set,
            f"{result.accuracy:.2%}",
            interval,
            f"{accepted_errors / result.total:.1%}",
        )

    print_header("model", "test", "accuracy", "95% interval", "wrong and accepted")
    for training_set, fit, test_set in (
        ("optdigits/train.npz", "16x16", "optdigits/test.npz"),
        ("mnist/train-images-idx3-ubyte.gz", "20x20", MNIST_TEST_SET),
    ):
        model = hopcli.store(hopcli.read(DATA_DIRECTORY / training_set, fit=fit))
        print_accuracy_row(f"{training_set}, `--fit {fit}`", model, test_set)
    for test_set in ("sudoku", "optdigits/test.npz", MNIST_TEST_SET):
        print_accuracy_row("`builtin:reader`", None, test_set)


def print_ocr_tables():
    """Print the accuracy of `ocr` on numbers, and its false positives on images with no digit.

    RapidOCR's figures are those that were supplied with the data.
    """
    print_header(
        "images", "exact match", "RapidOCR", "characters", "accepted", "correct, of accepted"
    )
    directory = DATA_DIRECTORY / "numbers"
    training_directory = directory / "cheques-train"
    start_time = time.perf_counter()
    fine_tuned_model = hopcli.store(training_directory, truth=training_directory / "truth.csv")
    fine_tuned_title = f"cheques, fine-tuned for {time.perf_counter() - start_time:.0f} s"
    accepted_count = 0
    accepted_correct_count = 0
    for title, name, rapidocr_accuracy, options in (
        ("receipts", "receipts", "97.6%", {}),
        ("boards", "boards", "76.2%", {}),
        ("meters, digits only", "meters", "58.3%", {"digits_only": True}),
        ("cheques, digits only", "cheques", "56.8%", {"digits_only": True}),
        (fine_tuned_title, "cheques", "", {"model": fine_tuned_model}),
        ("grids, all 81 cells", "grids", "24 of 30", {"grid": (9, 9)}),
    ):
        result = hopcli.evaluate(directory / name, truth=directory / name / "truth.csv", **options)
        accepted_count += result.sure
        accepted_correct_count += result.sure_correct
        print_row(
            title,
            f"{result.accuracy:.1%} ({result.correct} of {result.total})",
            rapidocr_accuracy,
            f"{result.character_accuracy:.1%}",
            f"{result.sure / result.total:.0%}",
            f"{result.sure_correct / max(result.sure, 1):.1%}",
        )

    negatives = sorted((directory / "not-digits").glob(IMAGE_GLOB))
    ocr_false_positives = sum(reading.doubt is None for reading in hopcli.ocr(negatives))
    recall_false_positives = hopcli.recall(negatives).doubts.count(None)
    precision = accepted_correct_count / (accepted_count + ocr_false_positives)
    print_row("all, and those with no digit", "", "", "", "", f"{precision:.1%}")
    print_header(f"{len(negatives)} images with no digit", "`ocr`", "`recall`", "RapidOCR")
    print_row(
        "accepted as a digit",
        f"{ocr_false_positives / len(negatives):.1%}",
        f"{recall_false_positives / len(negatives):.1%}",
        "2.3%",
    )


def check_textbook_answers():
    """Map each known answer about the textbook digits to whether hopcli reproduces it."""
    digits = hopcli.read(DATA_DIRECTORY / "textbook-digits")
    matlab_digit = hopcli.read(DATA_DIRECTORY / "textbook-mat" / "data3.mat")
    stable_digits = np.flatnonzero(hopcli.store(digits, rule="hebb").stable).tolist()
    sweep = hopcli.sweep(
        digits, rule=list(TEXTBOOK_RECALL_RATES), noise=(0.1, 0.2, 0.3), trials=8_000
    )
    rates = [100 * row.rate for row in sweep.rows]
    expected_rates = np.ravel(list(TEXTBOOK_RECALL_RATES.values()))
    return {
        "the textbook's .mat file equals its text file": np.array_equal(matlab_digit, digits[3]),
        "only its 1 and 8 are stable under hebb": stable_digits == [1, 8],
        "its recall under hebb, projection and newhop": np.allclose(rates, expected_rates, atol=3),
    }


def check_kth_answers():
    """Map the known answer about KTH's images to whether hopcli reproduces it."""
    images = hopcli.read(DATA_DIRECTORY / "kth-pict.dat", shape=(32, 32))[:3]
    energies = hopcli.store(images, rule="hebb", keep_diagonal=True).energy(images)
    return {"the energies of KTH's images": tuple(energies.tolist()) == KTH_ENERGIES}


def check_pngsuite_answers():
    """Map each known answer about PngSuite to whether hopcli reproduces it."""
    directory = DATA_DIRECTORY / "pngsuite"
    image_count = len(hopcli.read(directory, shape=(10, 10), ink="dark"))
    interlaced_matches = [
        np.array_equal(
            hopcli.read(path, ink="dark"),
            hopcli.read(directory / path.name.replace("basi", "basn"), ink="dark"),
        )
        for path in directory.glob("basi*.png")
    ]
    return {
        "all of PngSuite opens": image_count == PNGSUITE_IMAGE_COUNT,
        "interlacing changes nothing": all(interlaced_matches),
    }


def print_known_answer_table():
    """Print whether each known answer is reproduced, and fail if one is not."""
    checks = check_textbook_answers() | check_kth_answers() | check_pngsuite_answers()
    print_header("known answer", "reproduced")
    for name, is_reproduced in checks.items():
        print_row(name, is_reproduced)
    assert all(checks.values())


def print_tables():
    """Print each table of this module whose data is available."""
    if check_data("the single-digit table", "optdigits", "mnist", "sudoku"):
        print_digit_table()
    if check_data("the `ocr` tables", "numbers"):
        print_ocr_tables()
    known_answer_data = "textbook-digits", "textbook-mat", "kth-pict.dat", "pngsuite"
    if check_data("the known answers", *known_answer_data):
        print_known_answer_table()
