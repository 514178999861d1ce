"""Fine-tune a model's feature map and stored patterns on labeled images, by gradient descent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from hopcli.core.arrays import Array, RandomStream
from hopcli.core.errors import HopcliError, emit_warning, prefix_errors
from hopcli.core.records import ProgressCallback
from hopcli.core.text import summarize_names
from hopcli.core.threads import single_threaded_blas
from hopcli.core.validation import (
    validate_arguments,
    validate_callable,
    validate_ink,
    validate_path,
)
from hopcli.engine.learning import Adam
from hopcli.formats.ocr_images import find_images, read_ocr_image
from hopcli.formats.truth import read_truth
from hopcli.recognition import ctc
from hopcli.recognition.alphabet import DIGITS, encode_text
from hopcli.recognition.augmentation import (
    SAMPLE_HEIGHT,
    TrainingSample,
    distort_text_line,
    generate_printed_sample,
)
from hopcli.recognition.class_memory import (
    LOGIT_SCALE,
    PATTERNS_PER_CLASS,
    compute_class_probabilities,
)
from hopcli.recognition.convolution import FeatureMap, StripBatch, Trace
from hopcli.recognition.number_model import (
    NumberModel,
)
from hopcli.recognition.ocr import ModelSource, resolve_number_model
from hopcli.recognition.search import lines_of
from hopcli.recognition.strips import COLUMN_STRIDE, STRIP_HEIGHT, standardize_strip
from hopcli.recognition.text_line import Region
from hopcli.recognition.text_line_reader import TextLineReader

type Batch = list[tuple[Array, list[int]]]  # standardized strips, each with its encoded text

EPOCH_COUNT = 30
MAX_TOTAL_COLUMNS = 180_000  # over all epochs, which bounds the running time
MIN_STEP_COUNT = 120
BATCH_COLUMNS = 256
MAX_SAMPLE_WIDTH = (
    COLUMN_STRIDE * BATCH_COLUMNS * SAMPLE_HEIGHT // STRIP_HEIGHT
)  # pixels: one whole batch
INVERSION_PROBABILITY = 0.1
WEIGHT_LEARNING_RATE = 0.008  # relative to the standard deviation of a layer's weights
BIAS_LEARNING_RATE = WEIGHT_LEARNING_RATE / 4
PATTERN_LEARNING_RATE = 0.01
INITIAL_PATTERN_MAGNITUDE = 0.15  # a stored pattern's bit flips once its latent value moves so far


@validate_arguments(truth=validate_path, ink=validate_ink, progress=validate_callable)
def fine_tune_model(
    images: Any,
    *,
    truth: str,
    model: ModelSource = None,
    ink: str | None = None,
    progress: ProgressCallback | None = None,
) -> NumberModel:
    """Return a copy of `model` that is fine-tuned on `images`, as `hopcli.ocr` takes them.

    `truth` is the path of the table of their texts. `ink` is "dark", "light", or None to detect
    the polarity. `progress` receives the number of finished steps and their total.
    """
    base_model = resolve_number_model(model)
    samples = _load_samples(base_model, images, truth, ink)
    if not any(sample.classes for sample in samples):
        raise HopcliError(
            f"{truth}: there is no number to train on; give each image's in the column `text`"
        )
    feature_map = FeatureMap(
        [weights.copy() for weights in base_model.feature_map.weights],
        [bias.copy() for bias in base_model.feature_map.biases],
    )
    # The stored patterns are the signs of these values, which receive their gradient.
    latent_patterns = INITIAL_PATTERN_MAGNITUDE * base_model.patterns.states.astype(np.float32)
    parameters = [*feature_map.weights, *feature_map.biases, latent_patterns]
    learning_rates = [
        *(
            WEIGHT_LEARNING_RATE * float(weights.std())
            for weights in base_model.feature_map.weights
        ),
        *(BIAS_LEARNING_RATE for _ in feature_map.biases),
        PATTERN_LEARNING_RATE,
    ]
    step_count = _count_steps(samples)
    optimizer = Adam(parameters, learning_rates, step_count)
    for step, batch in enumerate(islice(_generate_batches(samples, ink), step_count), 1):
        with single_threaded_blas:
            optimizer.apply_gradients(
                _compute_gradients(feature_map, np.sign(latent_patterns), batch)
            )
        if progress:
            progress(step, step_count)
    return replace(
        NumberModel.from_feature_map(feature_map, latent_patterns),
        fine_tuned_line_count=len(samples),
    )


def _count_steps(samples: Sequence[TrainingSample]) -> int:
    """Return the number of optimizer steps for EPOCH_COUNT passes over `samples`, within limits."""
    total_width = sum(sample.channels[0].shape[1] for sample in samples)
    columns_per_epoch = total_width * STRIP_HEIGHT // (SAMPLE_HEIGHT * COLUMN_STRIDE)
    total_columns = min(EPOCH_COUNT * columns_per_epoch, MAX_TOTAL_COLUMNS)
    return max(total_columns // BATCH_COLUMNS, MIN_STEP_COUNT)


def _load_samples(
    model: NumberModel, images: Any, truth: str, ink: str | None
) -> list[TrainingSample]:
    """Return a sample for each text line of `images`, and warn about images that are skipped."""
    sources = find_images([images])
    samples = []
    skipped_names = []
    for source, text in zip(sources, read_truth(truth, sources), strict=True):
        with prefix_errors(source.name):
            reader = TextLineReader(model, read_ocr_image(source).channels, ink)
        line_texts = text.split("\n")
        has_digits = any(character in DIGITS for character in text)
        reader, regions = lines_of(reader, len(line_texts), has_digits)
        if len(regions) != len(line_texts):
            skipped_names.append(source.name)
            continue
        for region, line_text in zip(regions, line_texts, strict=True):
            samples.append(_extract_sample(reader, region, line_text))
    if skipped_names:
        emit_warning(
            f"{summarize_names(skipped_names)}: skipped, as the labeled text lines were not found; "
            "crop each image to one text line."
        )
    return samples


def _extract_sample(reader: TextLineReader, region: Region, text: str) -> TrainingSample:
    """Return `region` of the image of `reader`, scaled to SAMPLE_HEIGHT and labeled `text`."""
    left, top, right, bottom = region
    width = round(SAMPLE_HEIGHT * (right - left) / (bottom - top))
    size = min(max(width, SAMPLE_HEIGHT // 2), MAX_SAMPLE_WIDTH), SAMPLE_HEIGHT
    channels = [
        np.asarray(channel.resize(size, Image.Resampling.BICUBIC, region))
        for channel in reader.select_high_contrast_channels(region)
    ]
    return TrainingSample(channels, encode_text(text))


def _generate_batches(samples: Sequence[TrainingSample], ink: str | None) -> Iterator[Batch]:
    """Yield batches of distorted `samples` without end.

    Each also has one printed text line, so that classes absent from `samples` are not forgotten.
    """
    rng = RandomStream.TRAINING.create_rng(0)
    batch: Batch = []
    column_count = 0
    while True:
        for index in rng.permutation(len(samples)).tolist():
            sample = samples[index]
            channel = sample.channels[rng.integers(len(sample.channels))]
            strip = standardize_strip(distort_text_line(channel, rng), ink)
            if rng.random() < INVERSION_PROBABILITY:
                strip = -strip
            batch.append((strip, sample.classes))
            column_count += strip.shape[1] // COLUMN_STRIDE
            if column_count >= BATCH_COLUMNS:
                printed = generate_printed_sample(rng)
                printed_strip = standardize_strip(distort_text_line(printed.channels[0], rng))
                yield [*batch, (printed_strip, printed.classes)]
                batch = []
                column_count = 0


def _compute_gradients(feature_map: FeatureMap, patterns: Array, batch: Batch) -> list[Array]:
    """Return the gradients of the CTC loss on `batch` for the weights, biases and `patterns`."""
    packed = StripBatch.from_strips([strip for strip, _ in batch])
    texts = [text for _, text in batch]
    trace: Trace = []
    features = feature_map(packed, trace)
    overlaps = features @ patterns.T
    logit_gradient = ctc.compute_logit_gradient(
        compute_class_probabilities(overlaps), packed.column_slices, texts
    )

    # A class's logit depends only on its nearest pattern.
    class_overlaps = overlaps.reshape(len(overlaps), -1, PATTERNS_PER_CLASS)
    is_nearest = class_overlaps == class_overlaps.max(axis=2, keepdims=True)
    scale = np.float32(LOGIT_SCALE / len(batch))
    overlap_gradient = (is_nearest * logit_gradient[:, :, None]).reshape(overlaps.shape) * scale
    layer_gradients = feature_map.compute_gradients(trace, overlap_gradient @ patterns)
    return [*layer_gradients, overlap_gradient.T @ features]
