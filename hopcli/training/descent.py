"""Train the feature map and the stored patterns of `builtin:numbers` jointly, with PyTorch."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing import Pool

import numpy as np
import torch
from torch import Tensor

from hopcli.core.arrays import Array
from hopcli.recognition import ctc
from hopcli.recognition.alphabet import ALPHABET
from hopcli.recognition.convolution import LAYERS, STRIP_GAP, FeatureMap, StripBatch
from hopcli.recognition.number_model import NumberModel
from hopcli.recognition.strips import COLUMN_STRIDE, standardize_strip
from hopcli.training.lines.kinds import FINAL_MIXTURE, MAIN_MIXTURE
from hopcli.training.lines.samples import Sample, generate_sample
from hopcli.training.trainable import TrainableMemory, TrainingPhase, run_descent

BATCH_COLUMNS = 2048  # feature columns in a batch, which hold about 75 lines
INVERSION_PROBABILITY = 0.12  # that a line has its foreground and background exchanged
MISALIGNMENT_WEIGHT = 0.002  # scales a character's probability away from its center

type Batch = list[tuple[Array, Sample]]  # standardized strips, each with its sample


TRAINING_PHASES = (
    TrainingPhase(MAIN_MIXTURE, range(480_000), step_count=36_000, learning_rate=0.004),
    TrainingPhase(FINAL_MIXTURE, range(480_000, 660_000), step_count=6_500, learning_rate=0.001),
)


class TrainableModel(TrainableMemory):
    """A differentiable `NumberModel`, whose convolutions run in `compute_dtype`."""

    def __init__(self, compute_dtype: torch.dtype = torch.bfloat16) -> None:
        super().__init__(LAYERS, len(ALPHABET), compute_dtype)

    def forward(self, pixels: Tensor, column_mask: Tensor) -> Tensor:
        """Return the (T, C) class logits. The parameters are those of `compute_features`."""
        return self.compute_logits(self.compute_features(pixels, column_mask))

    def compute_features(self, pixels: Tensor, column_mask: Tensor) -> Tensor:
        """Return one feature vector for each of the T columns of `pixels`.

        `pixels` is (H, COLUMN_STRIDE * T), and holds strips side by side. `column_mask` is (T,),
        and is 0 in the gaps between them.
        """
        clear_gaps = partial(_clear_gaps, column_mask=column_mask)
        return self.apply_layers(pixels[None, :, :, None], clear_gaps)[0, :, 0].T


def _clear_gaps(activations: Tensor, column_mask: Tensor) -> None:
    """Zero `activations` in place where `column_mask` is 0, which also stops the gradient there."""
    is_gap = (column_mask == 0).repeat_interleave(activations.shape[3] // len(column_mask))
    activations.data.permute(0, 2, 3, 1).index_fill_(2, is_gap.nonzero()[:, 0], 0)


def train_number_model(phases: Sequence[TrainingPhase] = TRAINING_PHASES) -> NumberModel:
    """Train a new model through `phases`. The default phases produce `builtin:numbers`."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = TrainableModel()
    for phase in phases:
        run_training_phase(model, phase)
    weights, biases, patterns = model.export_parameters()
    return NumberModel.from_feature_map(FeatureMap(weights, biases), patterns)


def run_training_phase(model: TrainableModel, phase: TrainingPhase) -> list[float]:
    """Train `model` in place on the lines of `phase`. Return each step's errors per line."""
    with Pool() as pool:
        samples = pool.map(
            partial(generate_sample, mixture=phase.mixture), phase.seeds, chunksize=1_000
        )
    accumulate_gradients = partial(_accumulate_gradients, model)
    batches = _iter_batches(samples)
    return run_descent(model, batches, accumulate_gradients, phase.step_count, phase.learning_rate)


def _accumulate_gradients(model: TrainableModel, batch: Batch) -> float:
    """Backpropagate the mean CTC loss of `batch`. Return the expected column errors per line."""
    row = StripBatch.from_strips([strip for strip, _ in batch], BATCH_COLUMNS)
    alignment_weights = np.ones((BATCH_COLUMNS, len(ALPHABET)))
    for columns, (_, sample) in zip(row.column_slices, batch, strict=True):
        alignment_weights[columns] = np.where(sample.allowed_classes, 1, MISALIGNMENT_WEIGHT)
    logits = model(torch.from_numpy(row.pixels), torch.from_numpy(row.column_mask))
    probabilities = logits.detach().softmax(dim=1).numpy()
    targets = [sample.target for _, sample in batch]
    gradient = ctc.compute_logit_gradient(
        probabilities, row.column_slices, targets, alignment_weights
    )
    logits.backward(torch.from_numpy(gradient / len(batch)))
    return float(np.abs(gradient).sum() / len(batch) / 2)


def _iter_batches(samples: Sequence[Sample]) -> Iterator[Batch]:
    """Yield batches of at most BATCH_COLUMNS columns forever, shuffling `samples` every epoch."""
    rng = random.Random(0)
    batch: Batch = []
    column_count = 0
    while True:
        for sample in rng.sample(samples, len(samples)):
            if column_count + len(sample.allowed_classes) > BATCH_COLUMNS:
                yield batch
                batch = []
                column_count = 0
            polarity = -1 if rng.random() < INVERSION_PROBABILITY else 1
            batch.append((standardize_strip(sample.image) * polarity, sample))
            column_count += sample.image.shape[1] // COLUMN_STRIDE + STRIP_GAP
