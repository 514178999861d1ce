"""Time whole commands, each against a reference that is timed in the same run."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from common import (
    DATA_DIRECTORY,
    HOPCLI,
    check_data,
    measure_peak_megabytes,
    print_header,
    print_row,
    time_baseline,
    time_call,
    time_process,
)
from PIL import Image, ImageDraw, ImageFont
lazy from sklearn.neighbors import KNeighborsClassifier

from hopcli.formats.binary import decompress_gzip, read_idx

REFERENCE_IMPORTS = "import numpy, click, rich.console"
REPEATS_BY_COMMAND = frozendict(
    {
        "--help": 15,
        "recall noisy.txt": 15,
        "recall noisy.txt -m digits.npz": 15,
        "recall photo.jpg": 9,
        "recall noisy.txt --trajectory": 5,
        "energy noisy.txt": 5,
        "corrupt noisy.txt -o noisy.png": 5,
        "show builtin:letters": 5,
        "demo": 5,
        "inspect --attractors": 3,
        "sweep": 3,
        "capacity": 3,
        "tsp cities.csv": 1,
        "store builtin:digits -o digits.npz": 5,
        "store 32x32.npy --rule robust -o m.npz": 1,
        "store 64x64.npy --rule hebb -o hebb.npz": 5,
        "recall probe.npy -m hebb.npz": 5,
        "store 64x64.npy --rule projection -o projection.npz": 5,
        "recall probe.npy -m projection.npz": 5,
        "inspect --basins": 3,
        "capacity --neurons 500 --stored 1:91:10 --temperature 0.1:1:0.1": 1,
    }
)


def time_hopcli(command_line, repeats=1, check=True):
    """Run `hopcli` with `command_line`, and return the shortest time in seconds."""
    return time_process(HOPCLI, *command_line.split(), repeats=repeats, check=check)


def time_python(code, repeats=1):
    """Run `code` in a new interpreter, and return the shortest time in seconds."""
    return time_process(sys.executable, "-c", code, repeats=repeats)


def measure_hopcli_megabytes(command_line):
    """Run `hopcli` with `command_line`, and return the peak memory of its largest process."""
    return measure_peak_megabytes(HOPCLI, *command_line.split())


def write_input_files():
    """Write the files that the commands read to the working directory."""
    rng = np.random.default_rng()
    time_hopcli("store builtin:digits -o digits.npz")
    time_hopcli("corrupt builtin:digits/3 --noise 0.2 -o noisy.txt")
    time_hopcli("corrupt builtin:digits --noise 0.2 --count 5000 -o many.txt")
    for side in (32, 64):
        np.save(f"{side}x{side}.npy", rng.choice([-1, 1], (26, side, side)))
    time_hopcli("corrupt 64x64.npy --select 1 -o probe.npy")
    Path("prose.txt").write_text(
        "".join(f"It was on day {day} that nothing came to pass.\n" for day in range(2_000_000))
    )
    np.savetxt("cities.csv", rng.random((10, 2)), delimiter=",")
    image = Image.fromarray(rng.normal(190, 4, (3_000, 4_000)).astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(image).text((1_500, 600), "5", "navy", ImageFont.load_default(1_500))
    image.save("photo.jpg", quality=85)


def print_command_table():
    """Print the time of each command, and its ratio to the time of REFERENCE_IMPORTS."""
    print_header("hopcli ...", "seconds", "time relative to the imports")
    for command_line, repeats in REPEATS_BY_COMMAND.items():
        # The two measurements alternate because the machine's speed drifts.
        timings = [
            (time_hopcli(command_line), time_python(REFERENCE_IMPORTS)) for _ in range(repeats)
        ]
        seconds, import_seconds = np.min(timings, axis=0)
        print_row(f"`{command_line}`", f"{seconds:.2f}", f"{seconds / import_seconds:.2f}")


def print_large_job_table():
    """Print the time and the memory of commands with large inputs."""
    print_header("large job", "measured")
    loadtxt_seconds = time_python("import numpy; numpy.loadtxt('many.txt')", repeats=5)
    recall_seconds = time_hopcli("recall many.txt -q", repeats=5)
    print_row(
        "`recall -q` of 50,000 bitmaps, time relative to a `loadtxt` process",
        f"{recall_seconds / loadtxt_seconds:.1f}",
    )
    rejection_seconds = time_hopcli("show prose.txt", repeats=3, check=False)
    print_row("rejecting two million lines of prose", f"{rejection_seconds:.1f} s")

    baseline_rate = 20_000 / time_baseline(20_000)
    sweep = "sweep --noise 0.2 --trials 3000000"
    sweep_rate = 3_000_000 / time_hopcli(sweep)
    print_row(f"`{sweep}`, speedup over the baseline", f"{sweep_rate / baseline_rate:.1f}x")
    print_row(f"`{sweep}`, largest process", f"{measure_hopcli_megabytes(sweep):.0f} MB")
    if check_data("the MNIST rows", "mnist"):
        print_mnist_rows()


def print_mnist_rows():
    """Print the cost of storing and evaluating MNIST, and compare it with nearest neighbor."""
    Path("mnist").symlink_to(DATA_DIRECTORY / "mnist")
    store = "store mnist/train-images-idx3-ubyte.gz --fit 20x20 -o mnist.npz"
    evaluate = "evaluate mnist/t10k-images-idx3-ubyte.gz -m mnist.npz"
    store_seconds = time_hopcli(store)
    evaluate_seconds = time_hopcli(evaluate, repeats=2)
    print_row("MNIST, `store` and `evaluate`", f"{store_seconds:.1f} s + {evaluate_seconds:.1f} s")
    peak_megabytes = max(map(measure_hopcli_megabytes, (store, evaluate)))
    print_row("MNIST, peak memory", f"{peak_megabytes:.0f} MB")

    train_images, train_labels, test_images = (
        read_idx(decompress_gzip(Path(f"mnist/{name}-ubyte.gz").read_bytes()))
        for name in ("train-images-idx3", "train-labels-idx1", "t10k-images-idx3")
    )
    classifier = KNeighborsClassifier(1, algorithm="brute")
    classifier.fit(train_images.reshape(-1, 784).astype(np.float32), train_labels)
    test_vectors = test_images.reshape(-1, 784).astype(np.float32)
    classifier_seconds = time_call(classifier.predict, test_vectors, repeats=2)
    print_row(
        "MNIST, speedup of `evaluate` over scikit-learn's nearest neighbor",
        f"{classifier_seconds / evaluate_seconds:.1f}x",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        write_input_files()
        print_command_table()
        print_large_job_table()
