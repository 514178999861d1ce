"""Time recall through the API, including the labels, against the baseline and the last release.

Each version runs in its own process, and the two alternate.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
from common import make_workload, print_header, print_row, run_baseline, time_baseline, time_call

import hopcli

REPOSITORY = Path(__file__).parents[2]
RELEASE_COMMIT = "74c4f29"
RELEASE_VERSION = "0.2.0"
REPEATS = 15
WORKLOADS = ((784, 50, 3_000), (100, 10, 20_000))  # the counts of neurons, patterns and probes
DEFAULT_MODEL_PROBE_COUNT = 20_000
WORKER_SCRIPT = """
import json, sys, time, timeit, numpy as np, hopcli
for line in sys.stdin:
    path, rule, options = json.loads(line)
    with np.load(path) as data:
        patterns, probes = data["patterns"], data["probes"]
    model = hopcli.store(patterns, rule=rule) if rule else hopcli.load("builtin:digits")
    time.sleep(0.05)  # Wait for the other worker's BLAS threads to stop spinning.
    times = timeit.repeat(lambda: model.recall(probes, **options).labels, number=1, repeat=3)
    print(min(times), flush=True)
"""


def start_worker(stack, source_directory):
    """Start a process that imports hopcli from `source_directory`, and return its timing function.

    The process ends when `stack` closes.
    """
    process = stack.enter_context(
        subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-c", WORKER_SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(source_directory)},
            text=True,
        )
    )

    def time_recall(workload_path, rule, options):
        print(json.dumps([str(workload_path), rule, options]), file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return time_recall


def extract_release(directory):
    """Extract RELEASE_COMMIT to `directory`. Return False if it is unavailable, as in an sdist."""
    command = ["git", "-C", REPOSITORY, "archive", RELEASE_COMMIT, "hopcli"]
    try:
        archive_bytes = subprocess.run(command, capture_output=True, check=True).stdout
    except OSError, subprocess.CalledProcessError:
        return False
    with tarfile.open(fileobj=io.BytesIO(archive_bytes)) as archive:
        archive.extractall(directory)
    return True


def print_speedup_row(name, workers, baseline_seconds, workload_path, rule, **options):
    """Time one workload on `workers`: the current version, then the release if it is available."""
    thread_settings = options, options | {"jobs": 1}
    timings = [
        [
            [time_recall(workload_path, rule, settings) for settings in thread_settings]
            for time_recall in workers
        ]
        for _ in range(REPEATS)
    ]
    current_seconds, *release_seconds = np.min(timings, axis=0)
    baseline_cells = [f"{speedup:.1f}x" for speedup in baseline_seconds / current_seconds]
    release_cells = ["", ""]
    if release_seconds:
        release_cells = [f"{speedup:.2f}x" for speedup in release_seconds[0] / current_seconds]
    print_row(name, *baseline_cells, *release_cells)


def print_release_table(stack, directory):
    """Print the table, using `directory` for files and `stack` to end the processes."""
    workers = [start_worker(stack, REPOSITORY)]
    if extract_release(directory):
        workers.append(start_worker(stack, directory))
    else:
        print(f"\nSkipping version {RELEASE_VERSION}: git cannot find commit {RELEASE_COMMIT}.")
    workload_path = directory / "workload.npz"
    print_header(
        "speedup", "over the baseline", "on one thread", f"over {RELEASE_VERSION}", "on one thread"
    )
    rules = "hebb", "projection"
    updates = "random", "sequential", "steepest", "sync"
    for neuron_count, pattern_count, probe_count in WORKLOADS:
        model, probes = make_workload(neuron_count, pattern_count, probe_count)
        baseline_seconds = time_call(run_baseline, model, probes, repeats=3)
        np.savez(workload_path, patterns=model.stored_states, probes=probes.astype(np.int8))
        for rule, update in product(rules, updates):
            name = f"N = {neuron_count}, `{rule}`, `{update}`"
            print_speedup_row(name, workers, baseline_seconds, workload_path, rule, update=update)

    digits = hopcli.read("builtin:digits").bitmaps
    probes = hopcli.corrupt(digits, 0.2, count=DEFAULT_MODEL_PROBE_COUNT // len(digits))
    np.savez(workload_path, patterns=digits, probes=probes.astype(np.int8))
    name = "the default: `builtin:digits`"
    print_speedup_row(name, workers, time_baseline(len(probes)), workload_path, rule=None)

    for _ in range(os.process_cpu_count()):
        busy_process = subprocess.Popen([sys.executable, "-c", "while True: pass"])
        stack.enter_context(busy_process)
        stack.callback(busy_process.kill)
    name = "the same, with every core busy"
    print_speedup_row(name, workers, time_baseline(len(probes)), workload_path, rule=None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, ExitStack() as exit_stack:
        print_release_table(exit_stack, Path(temporary_directory))
