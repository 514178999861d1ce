"""Time `hopcli ocr` against RapidOCR's recognizer, each on one thread."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import (
    DATA_DIRECTORY,
    HOPCLI,
    IMAGE_GLOB,
    check_data,
    measure_peak_megabytes,
    print_header,
    print_row,
    time_process,
)
from PIL import Image

RAPIDOCR_SCRIPT = """import sys
from rapidocr import RapidOCR
threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
reader = RapidOCR(params=threads | {"Global.log_level": "error"})
for name in sys.argv[1:]:
    print(reader(name, use_det=False, use_cls=False).txts)"""
RAPIDOCR_ENVIRONMENT = Path(sys.prefix, "rapidocr")  # `make bench` creates it
RAPIDOCR_COMMAND = (RAPIDOCR_ENVIRONMENT / "bin" / "python", "-c", RAPIDOCR_SCRIPT)
HOPCLI_COMMAND = (HOPCLI, "ocr", "-q")


def time_commands(commands, paths, repeats):
    """Run `commands` alternately on `paths`, and return the shortest time of each in seconds."""
    timings = [[time_process(*command, *paths) for command in commands] for _ in range(repeats)]
    return np.min(timings, axis=0)


def print_comparison_row(name, measurements, template):
    """Print hopcli's measurement and, if `measurements` has a second, RapidOCR's and the ratio."""
    cells = [template.format(value) for value in measurements]
    if len(measurements) == 1:
        print_row(name, *cells, "", "")
    else:
        print_row(name, *cells, f"{measurements[0] / measurements[1]:.2f}")


def print_ocr_table(output_directory):
    """Print the time and the memory of both programs, using `output_directory` for files."""
    commands = [HOPCLI_COMMAND]
    if (RAPIDOCR_ENVIRONMENT / ".installed").exists():
        commands.append(RAPIDOCR_COMMAND)
    else:
        print(f"\nSkipping RapidOCR: it is not installed in {RAPIDOCR_ENVIRONMENT}.")
    paths_by_dataset = {
        name: sorted((DATA_DIRECTORY / "numbers" / name).glob(IMAGE_GLOB))
        for name in ("receipts", "boards", "meters", "cheques")
    }
    receipts = paths_by_dataset["receipts"]

    print_header("", "hopcli", "RapidOCR", "ratio")
    single_image_seconds = time_commands(commands, receipts[:1], repeats=7)
    print_comparison_row("a command on one image", single_image_seconds, "{:.2f} s")
    for name, paths in paths_by_dataset.items():
        extra_seconds = time_commands(commands, paths, repeats=2) - single_image_seconds
        milliseconds_per_image = 1e3 * extra_seconds / (len(paths) - 1)
        print_comparison_row(f"each additional image, {name}", milliseconds_per_image, "{:.1f} ms")
    peak_megabytes = [measure_peak_megabytes(*command, *receipts) for command in commands]
    print_comparison_row("peak memory, receipts", peak_megabytes, "{:.0f} MB")

    sudoku_path = output_directory / "sudoku.jpg"
    with Image.open(DATA_DIRECTORY / "numbers" / "grids" / "002.jpg") as image:
        image.resize((3_000, 4_000)).save(sudoku_path, quality=90)
    grid_command = (*HOPCLI_COMMAND, sudoku_path, "--grid", "9x9")
    seconds = time_process(*grid_command, repeats=3)
    megabytes = measure_peak_megabytes(*grid_command)
    print_row("a sudoku, enlarged to 12 megapixels", f"{seconds:.2f} s, {megabytes:.0f} MB", "", "")


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["OMP_NUM_THREADS"] = "1"
    if check_data("the `ocr` table", "numbers"):
        with tempfile.TemporaryDirectory() as temporary_directory:
            print_ocr_table(Path(temporary_directory))
