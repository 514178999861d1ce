"""Measure recall rates under corruption, and the calibration of confidences and intervals."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import DATA_DIRECTORY, check_data, print_header, print_row
from PIL import Image

import hopcli

sys.path.append(str(Path(__file__).parents[1]))
from reference_decoder import CORRUPTIONS, decode_probes

NOISE_LEVELS = (0.1, 0.2, 0.3, 0.4)
ACCEPTANCE_THRESHOLD = 0.9  # the confidence from which a label has no `doubt`
CONFIDENCE_BINS = ((0.3, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1.01))
MIN_BIN_SIZE = 200
CORRUPTION_SEED = 2_027


class RecallOutcomes(NamedTuple):
    """The results of one model. Each array is (corruption types, trials)."""

    is_correct: np.ndarray
    confidences: np.ndarray


def downscale_images(images):
    """Downscale binary `images` to (B, 10, 10) grayscale, from 0 to 255."""
    return np.array(
        [Image.fromarray(255 * image).resize((10, 10), Image.Resampling.BOX) for image in images]
    )


def generate_handwritten_sets(count):
    """Return up to `count` sets of ten optdigits training digits at 10x10, from bold to thin.

    A set is dropped unless all its digits differ in at least 4 pixels.
    """
    with np.load(DATA_DIRECTORY / "optdigits" / "train.npz") as data:
        images = data["images"]
        labels = data["labels"]
    rng = np.random.default_rng(1)
    pattern_sets = []
    for threshold in np.linspace(60, 220, count):
        indices = [rng.choice(np.flatnonzero(labels == digit)) for digit in range(10)]
        patterns = np.where(downscale_images(images[indices]) > threshold, 1, -1)
        pairwise_overlaps = np.triu(np.einsum("aij,bij->ab", patterns, patterns), 1)
        if (pairwise_overlaps <= 100 - 2 * 4).all():
            pattern_sets.append(patterns)
    return pattern_sets


def measure_ceiling_gaps(patterns, rule, trials=40_000):
    """Return the gap below the ceiling, and the ceiling, in percent for each of NOISE_LEVELS."""
    model = hopcli.store(patterns, rule=rule)
    rows = hopcli.sweep(model=model, noise=NOISE_LEVELS, trials=trials, seed=0).rows
    return [100 * (row.ceiling - row.rate) for row in rows], [100 * row.ceiling for row in rows]


def format_percentages(values):
    """Format each of `values` with one decimal, and without a negative zero."""
    return [f"{round(value, 1):z.1f}" for value in values]


def print_noise_table(sources, handwritten_sets):
    """Print how far each rule is below the ceiling on `sources` and `handwritten_sets`."""
    print_header("patterns", "", *(f"{noise:.0%} noise" for noise in NOISE_LEVELS))
    for source in sources:
        patterns = hopcli.read(source).bitmaps
        results = {
            rule: measure_ceiling_gaps(patterns, rule)
            for rule in ("auto", "robust", "dense", "newhop", "hebb")
        }
        _, ceilings = results["dense"]
        print_row(Path(source).name, "ceiling, %", *format_percentages(ceilings))
        for rule, (gaps, _) in results.items():
            print_row("", f"`{rule}`, points below", *format_percentages(gaps))
    if not handwritten_sets:
        return
    name = f"{len(handwritten_sets)} handwritten sets"
    for rule in ("auto", "robust"):
        gaps = [measure_ceiling_gaps(patterns, rule, 20_000)[0] for patterns in handwritten_sets]
        print_row(name, f"`{rule}`, mean", *format_percentages(np.mean(gaps, axis=0)))
        print_row(name, f"`{rule}`, worst", *format_percentages(np.max(gaps, axis=0)))


def recall_probe_sets(model, probe_sets, expected):
    """Recall each of `probe_sets`, and compare the matches with the `expected` pattern indices."""
    results = [model.recall(probes) for probes in probe_sets]
    return RecallOutcomes(
        is_correct=np.array([result.match_indices == expected for result in results]),
        confidences=np.array([result.confidences for result in results]),
    )


def print_corruption_table(digit_sets, trials=10_000):
    """Print how far each rule is below the reference decoder, for each type of corruption.

    Return the outcomes of the default model of each of `digit_sets`.
    """
    expected = np.arange(trials) % 10
    default_outcomes = {}
    print_header("patterns", "", *CORRUPTIONS, "mean")
    for name, patterns in digit_sets.items():
        probe_sets = [
            corrupt(patterns[expected], CORRUPTION_SEED) for corrupt in CORRUPTIONS.values()
        ]
        reference_rates = np.array(
            [100 * (decode_probes(patterns, probes) == expected).mean() for probes in probe_sets]
        )
        cells = format_percentages([*reference_rates, reference_rates.mean()])
        print_row(name, "reference decoder, %", *cells)

        default_model = hopcli.store(patterns)
        models = {f"`{default_model.rule}`, the default": default_model}
        for rule in ("robust", "dense"):
            if rule != default_model.rule:
                models[f"`{rule}`"] = hopcli.store(patterns, rule=rule)
        for title, model in models.items():
            outcomes = recall_probe_sets(model, probe_sets, expected)
            gaps = reference_rates - 100 * outcomes.is_correct.mean(axis=1)
            print_row("", title, *format_percentages([*gaps, gaps.mean()]))
            if model is default_model:
                default_outcomes[name] = outcomes
    return default_outcomes


def print_calibration_table(outcomes_by_name):
    """Print the accuracy in each confidence bin, with all types of corruption pooled."""
    print_header(
        "default model",
        "wrong and accepted, worst corruption",
        *(f"accuracy / confidence, {low} to {min(high, 1)}" for low, high in CONFIDENCE_BINS),
    )
    for name, (is_correct, confidences) in outcomes_by_name.items():
        is_accepted_error = (confidences >= ACCEPTANCE_THRESHOLD) & ~is_correct
        cells = []
        for low, high in CONFIDENCE_BINS:
            in_bin = (confidences >= low) & (confidences < high)
            if in_bin.sum() > MIN_BIN_SIZE:
                cells.append(f"{is_correct[in_bin].mean():.2f} / {confidences[in_bin].mean():.2f}")
            else:
                cells.append("")
        print_row(name, f"{is_accepted_error.mean(axis=1).max():.1%}", *cells)


def print_rejection_table(digit_sets, trials=20_000):
    """Print how often pure noise, and a correctly recalled noisy digit, get no label."""
    print_header(
        "patterns", "pure noise with no label", "correct recalls at 30% noise with no label"
    )
    expected = np.arange(trials) % 10
    for name, patterns in digit_sets.items():
        model = hopcli.store(patterns)
        noise_result = model.recall(hopcli.corrupt(patterns[expected], 0.5, seed=1))
        digit_result = model.recall(hopcli.corrupt(patterns[expected], 0.3, seed=1))
        true_rejection_rate = noise_result.labels.count(None) / trials
        false_rejection_rate = digit_result.no_match[digit_result.match_indices == expected].mean()
        print_row(name, f"{true_rejection_rate:.1%}", f"{false_rejection_rate:.1%}")


def print_redrawn_table(digit_sets):
    """Print the results on digits in fonts that were not stored, with and without a model."""
    with np.load(DATA_DIRECTORY / "optdigits" / "test.npz") as data:
        handwriting = np.where(downscale_images(data["images"]) > 128, 1, -1), data["labels"]
    labels = np.arange(3_000) % 10
    cases = [("none; optdigits 10x10", None, *handwriting)]
    cases += [
        (f"none; {name}", None, digit_sets[name][labels], labels)
        for name in ("textbook", "digits")
        if name in digit_sets
    ]
    cases += [
        (f"{name}; optdigits 10x10", hopcli.store(patterns), *handwriting)
        for name, patterns in digit_sets.items()
    ]
    noise_levels = (0, 0.05, 0.1, 0.2)
    print_header(
        "model; probes: correct (wrong and accepted), %",
        *(f"{noise:.0%} noise" for noise in noise_levels),
    )
    for title, model, probes, expected in cases:
        cells = []
        for noise in noise_levels:
            result = hopcli.recall(hopcli.corrupt(probes, noise, seed=1), model=model)
            is_correct = np.array(result.labels) == expected.astype(str)
            is_accepted_error = (result.confidences >= ACCEPTANCE_THRESHOLD) & ~is_correct
            cells.append(f"{100 * is_correct.mean():.1f} ({100 * is_accepted_error.mean():.1f})")
        print_row(title, *cells)


def print_routing_table(trials=3_000):
    """Print how often a corrupted built-in digit goes to the DHNN when no model is named."""
    print_header(
        "builtin:digits, no model named", "sent to the DHNN", "correct", "correct with `-m`"
    )
    clean = hopcli.read("builtin:digits")[np.arange(trials) % 10]
    for levels in (
        *({"noise": noise} for noise in (0.1, 0.2, 0.3)),
        {"erase": 0.6},
        {"occlude": 0.5},
        {"fill": 0.25},
        {"shift": 2},
        {"rotate": 25},
        {"scale": 0.2},
    ):
        probes = hopcli.corrupt(clean, seed=1, **levels)
        routed = hopcli.recall(probes)
        rates = [np.mean([row.model == "builtin:digits" for row in routed.rows])]
        for result in routed, hopcli.recall(probes, model="builtin:digits"):
            rates.append(np.mean(np.array(result.labels) == clean.labels))
        print_row(
            *(f"{kind} {level}" for kind, level in levels.items()),
            *(f"{rate:.1%}" for rate in rates),
        )


def print_interval_coverage_table(source, seed_count=400):
    """Print how often the 95% interval of `sweep` on `source` contains the mean over all seeds."""
    patterns = hopcli.read(source)
    print_header(
        "rule, 30% noise, 4,000 trials", f"intervals that cover the mean of {seed_count} seeds"
    )
    for rule in ("projection", "hebb", "robust"):
        model = hopcli.store(patterns, rule=rule)
        rows = [
            hopcli.sweep(model=model, noise=[0.3], trials=4_000, seed=seed).rows[0]
            for seed in range(seed_count)
        ]
        mean_rate = np.mean([row.rate for row in rows])
        print_row(rule, f"{np.mean([row.low <= mean_rate <= row.high for row in rows]):.1%}")


def print_tables():
    """Print every table of this module, with the external digit sets where they are available."""
    sources = ["builtin:digits", "builtin:seven-segment", "builtin:letters"]
    coverage_source = "builtin:digits"
    digit_sets = {
        name: hopcli.read(f"builtin:{name}").bitmaps for name in ("digits", "seven-segment")
    }
    if check_data("the textbook digits", "textbook-digits"):
        coverage_source = DATA_DIRECTORY / "textbook-digits"
        sources.append(coverage_source)
        digit_sets["textbook"] = hopcli.read(coverage_source).bitmaps
    handwritten_sets = []
    if check_data("the handwritten digits", "optdigits"):
        handwritten_sets = generate_handwritten_sets(20)
        digit_sets["bold"] = handwritten_sets[1]
        digit_sets["medium"] = handwritten_sets[9]
        digit_sets["thin"] = handwritten_sets[-1]

    print_noise_table(sources, handwritten_sets)
    default_outcomes = print_corruption_table(digit_sets)
    print_calibration_table(default_outcomes)
    print_rejection_table(digit_sets)
    if handwritten_sets:
        print_redrawn_table(digit_sets)
    print_routing_table()
    print_interval_coverage_table(coverage_source)
