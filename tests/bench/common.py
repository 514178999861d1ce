"""Provide what the benchmarks share: external data, the baseline, timing and Markdown tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import hopcli
from hopcli.core.threads import single_threaded_blas

HOPCLI = str(Path(sys.executable).with_name("hopcli"))
# The path is absolute because some benchmarks change the working directory.
DATA_DIRECTORY = Path(path).resolve() if (path := os.environ.get("HOPCLI_DATA")) else None
IMAGE_GLOB = "*.[jp][pn]g"
BASELINE_BATCH_SIZE = 1_000
# Prints the peak memory, in bytes, of the largest process that its arguments start. It is small
# itself, so it does not raise that figure.
PEAK_MEMORY_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)"""


def check_data(benchmark, *names):
    """Return whether $HOPCLI_DATA contains all `names`; if not, report `benchmark` as skipped."""
    missing = [name for name in names if not (DATA_DIRECTORY and (DATA_DIRECTORY / name).exists())]
    if missing:
        hint = f"set HOPCLI_DATA to a directory that contains {', '.join(missing)}"
        print(f"\nSkipping {benchmark}: {hint}.", flush=True)
    return not missing


def make_workload(neuron_count, pattern_count, probe_count):
    """Return a Hebb model of random patterns, and probes with 20% of their pixels flipped."""
    rng = np.random.default_rng()  # It is unseeded, so that no code can be tuned to the workload.
    patterns = rng.choice(np.array([-1, 1], np.int8), (pattern_count, neuron_count))
    probes = hopcli.corrupt(patterns[rng.integers(pattern_count, size=probe_count)], 0.2)
    return hopcli.store(patterns, rule="hebb"), probes


def run_baseline(model, probes):
    """Recall `probes` with the plain batched loop: one product for each neuron, until stable."""
    with single_threaded_blas:  # More BLAS threads only slow these small products.
        weights = np.rint(model.weights * probes.shape[1]).astype(np.float32)
        rng = np.random.default_rng(0)
        for start in range(0, len(probes), BASELINE_BATCH_SIZE):
            states = probes[start : start + BASELINE_BATCH_SIZE].astype(np.float32)
            previous_states = None
            while not np.array_equal(states, previous_states):
                previous_states = states.copy()
                for neuron in rng.permutation(len(weights)):
                    field = states @ weights[neuron]
                    states[:, neuron] = np.where(field == 0, states[:, neuron], np.sign(field))


def time_baseline(probe_count):
    """Return the baseline's seconds for `probe_count` probes, at 100 neurons and 10 patterns."""
    return time_call(run_baseline, *make_workload(100, 10, probe_count))


def time_call(function, *arguments, repeats=5):
    """Return the shortest time, in seconds, of `repeats` calls of `function(*arguments)`."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function(*arguments)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def time_process(*command, repeats=1, check=True):
    """Return the shortest time, in seconds, of `repeats` runs of `command`, with no output."""

    def run_process():
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=check)

    return time_call(run_process, repeats=repeats)


def measure_peak_megabytes(*command):
    """Run `command`, and return the peak resident memory of its largest process."""
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command])) / 1e6


def print_header(*column_names):
    """Start a Markdown table."""
    print()
    print_row(*column_names)
    print_row(*["---"] * len(column_names))


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
