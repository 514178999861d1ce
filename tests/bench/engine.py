"""Time the libraries on PyPI, each storage rule, the input stage and the file formats."""

import json
import tempfile
from functools import partial
from pathlib import Path

import hopfieldkit
import hopfieldnetwork
import numpy as np
from common import make_workload, print_header, print_row, run_baseline, time_baseline, time_call

import hopcli
from hopcli.core.patterns import Patterns
from hopcli.engine.rules.registry import SINGLE_LAYER_RULE_NAMES
from hopcli.formats.writers import WRITERS

WORKLOADS = ((100, 10, 20_000), (784, 50, 3_000))  # the counts of neurons, patterns and probes
LIBRARY_PROBE_COUNT = 100
CORRUPTIONS = (
    ("noise", 0.1),
    ("noise", 0.2),
    ("noise", 0.3),
    ("shift", 1),
    ("mask", 0.5),
    ("erase", 0.5),
    ("occlude", 0.5),
)


def build_library_recall_functions(model):
    """Store the patterns of `model` in the other libraries, and return their recall functions."""
    kit = hopfieldkit.HopfieldNetwork(model.network.size)
    kit.fit(model.stored_states)
    network = hopfieldnetwork.HopfieldNetwork(model.network.size)
    for pattern in model.stored_states:
        network.train_pattern(pattern)

    def run_hopfieldkit(probes):
        for probe in probes:
            kit.recall(probe, seed=0)

    def run_hopfieldnetwork(probes, mode):
        for probe in probes:
            network.set_initial_neurons_state(probe.copy())
            network.update_neurons(0, mode, run_max=True)

    return {
        "hopfieldkit, random": run_hopfieldkit,
        "hopfieldnetwork, random": partial(run_hopfieldnetwork, mode="async"),
        "hopfieldnetwork, sync": partial(run_hopfieldnetwork, mode="sync"),
    }


def measure_library_speedups(neuron_count, pattern_count, probe_count):
    """Return one column of the library table, as a mapping from row names to cells."""
    model, probes = make_workload(neuron_count, pattern_count, probe_count)
    baseline_per_probe = time_call(run_baseline, model, probes, repeats=3) / probe_count
    cells = {"baseline, µs per probe": f"{baseline_per_probe * 1e6:.0f}"}
    for name, recall in build_library_recall_functions(model).items():
        per_probe = time_call(recall, probes[:LIBRARY_PROBE_COUNT], repeats=2) / LIBRARY_PROBE_COUNT
        cells[name] = f"{baseline_per_probe / per_probe:.2g}x"
    return cells


def print_library_table():
    """Print the recall speed of the other libraries."""
    columns = [measure_library_speedups(*workload) for workload in WORKLOADS]
    titles = [f"N = {neurons}, P = {patterns}" for neurons, patterns, _ in WORKLOADS]
    print_header("speedup over the baseline", *titles)
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


def print_rule_table():
    """Print the storage time and the recall speed of each rule."""
    digits = hopcli.read("builtin:digits").bitmaps
    probes = hopcli.corrupt(np.tile(digits, (500, 1, 1)), 0.2)
    baseline_seconds = time_baseline(len(probes))
    print_header("rule, on the digits", "store, ms", "recall speedup over the baseline")
    for rule in SINGLE_LAYER_RULE_NAMES[1:]:
        store_digits = partial(hopcli.store, digits, rule=rule)
        store_seconds = time_call(store_digits, repeats=2)
        recall_seconds = time_call(store_digits().recall, probes, repeats=3)
        print_row(rule, f"{store_seconds * 1e3:.1f}", f"{baseline_seconds / recall_seconds:.1f}x")


def print_input_stage_table():
    """Print the recall speed with the input stage, for each type of corruption."""
    model = hopcli.load("builtin:digits")

    def recall_labels(probes, raw):
        return model.recall(probes, raw=raw).labels

    bitmaps = np.tile(model.patterns.bitmaps, (2_000, 1, 1))
    baseline_seconds = time_baseline(len(bitmaps))
    print_header("builtin:digits, with labels", "speedup over the baseline", "speedup over `raw`")
    for corruption, level in CORRUPTIONS:
        probes = hopcli.corrupt(bitmaps, **{corruption: level})
        seconds = time_call(partial(recall_labels, probes, raw=False))
        raw_seconds = time_call(partial(recall_labels, probes, raw=True))
        print_row(
            f"{corruption} {level}",
            f"{baseline_seconds / seconds:.1f}x",
            f"{raw_seconds / seconds:.2f}",
        )


def print_format_table(directory):
    """Print the time to write and read each file format, using `directory` for the files."""
    _, probes = make_workload(100, 10, 20_000)
    patterns = Patterns.from_array(probes, ["7"] * len(probes))
    reference_path = directory / "plain.txt"
    savetxt_seconds = time_call(np.savetxt, reference_path, patterns.states, "%d", repeats=2)
    loadtxt_seconds = time_call(np.loadtxt, reference_path)
    print_header(
        "20,000 bitmaps", "write time relative to `savetxt`", "read time relative to `loadtxt`"
    )
    for suffix, writer in WRITERS.items():
        path = directory / f"patterns{suffix}"
        path.write_bytes(writer(patterns))
        write_ratio = time_call(writer, patterns, repeats=2) / savetxt_seconds
        read_ratio = time_call(hopcli.read, path) / loadtxt_seconds
        print_row(suffix, f"{write_ratio:.2f}", f"{read_ratio:.2f}")

    np.savetxt(directory / "flat.csv", patterns.states, "%d", ",")
    (directory / "flat.json").write_text(json.dumps(patterns.states.tolist()))
    for suffix in (".csv", ".json"):
        read_ratio = time_call(hopcli.read, directory / f"flat{suffix}") / loadtxt_seconds
        print_row(f"{suffix}, flat rows with no labels", "", f"{read_ratio:.2f}")


if __name__ == "__main__":
    print_library_table()
    print_rule_table()
    print_input_stage_table()
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_format_table(Path(temporary_directory))
