"""Train the feature map, the stored patterns and the font detector of `builtin:reader` jointly."""

from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing import Pool

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import hopcli
from hopcli.core.arrays import Array
from hopcli.recognition.digit_network import (
    CLASS_LABELS,
    COPY_LOG_RATIO_LIMITS,
    FEATURE_COUNT,
    LAYERS,
    LOGIT_OFFSETS,
    DigitNetwork,
)
from hopcli.recognition.digit_views import compute_input_channels
from hopcli.recognition.layers import QuantizedLayers
from hopcli.training.digits.samples import (
    BUILTIN_FONT,
    FINAL_MIXTURE,
    MAIN_MIXTURE,
    OTHER_SHAPE,
    Samples,
    generate_samples,
)
from hopcli.training.trainable import TrainableMemory, TrainingPhase, run_descent

SEEDS_PER_TASK = 1_000
BATCH_SIZE = 512
TRAINING_PHASES = (
    TrainingPhase(MAIN_MIXTURE, range(160_000), step_count=5_600, learning_rate=0.005),
    TrainingPhase(FINAL_MIXTURE, range(160_000, 220_000), step_count=900, learning_rate=0.001),
)


class TrainableReader(TrainableMemory):
    """A differentiable `DigitNetwork`."""

    def __init__(self) -> None:
        super().__init__(LAYERS, len(CLASS_LABELS), torch.float32)
        self.font_detector = nn.Linear(FEATURE_COUNT + 1, 1)
        self.font_detector.weight.data[0, -1] = 0.5

    def forward(self, views: Array, copy_log_ratios: Array) -> tuple[Tensor, Tensor]:
        """Return the (B, classes) logits of the `views`, and (B,) those of the built-in font."""
        features = self.apply_layers(torch.from_numpy(compute_input_channels(views))).flatten(1)
        ratios = torch.from_numpy(copy_log_ratios.clip(*COPY_LOG_RATIO_LIMITS))
        font_logits = self.font_detector(torch.column_stack([features, ratios]))[:, 0]
        return self.compute_logits(features) + torch.from_numpy(LOGIT_OFFSETS), font_logits

    def accumulate_gradients(self, batch: Samples) -> float:
        """Backpropagate the loss on `batch`, and return it."""
        classes, fonts = torch.from_numpy(batch.classes), torch.from_numpy(batch.fonts)
        class_logits, font_logits = self(batch.views / np.float32(127.5) - 1, batch.copy_log_ratios)
        loss = functional.cross_entropy(class_logits, classes)
        loss += functional.binary_cross_entropy_with_logits(
            font_logits, (fonts == BUILTIN_FONT).float(), weight=(fonts != OTHER_SHAPE).float()
        )
        loss.backward()
        return float(loss.detach())

    def export_network(self) -> DigitNetwork:
        """Return the trained network, in which each digit's patterns hold the built-in bitmap."""
        weights, biases, feature_patterns = self.export_parameters()
        font_weights = torch.cat([self.font_detector.weight[0], self.font_detector.bias])
        return DigitNetwork.from_parameters(
            QuantizedLayers.from_floats(weights, biases),
            feature_patterns,
            hopcli.read("builtin:digits").pixels,
            font_weights.detach().numpy(),
        )


def train_reader(phases: Sequence[TrainingPhase] = TRAINING_PHASES) -> TrainableReader:
    """Train a new model through `phases`. The default phases produce `builtin:reader`."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = TrainableReader()
    for phase in phases:
        run_training_phase(model, phase)
    return model.eval()


def run_training_phase(model: TrainableReader, phase: TrainingPhase) -> list[float]:
    """Train `model` in place on the samples of `phase`. Return each step's loss."""
    with Pool() as pool:
        tasks = [
            range(seed, min(seed + SEEDS_PER_TASK, phase.seeds.stop))
            for seed in phase.seeds[::SEEDS_PER_TASK]
        ]
        blocks = pool.map(partial(generate_samples, mixture=phase.mixture), tasks)
    batches = _iter_batches(Samples(*map(np.concatenate, zip(*blocks, strict=True))))
    return run_descent(
        model, batches, model.accumulate_gradients, phase.step_count, phase.learning_rate
    )


def _iter_batches(samples: Samples) -> Iterator[Samples]:
    """Yield batches of `samples` forever, shuffling them every epoch."""
    rng = np.random.default_rng(0)
    sample_count = len(samples.views)
    while True:
        for indices in np.array_split(
            rng.permutation(sample_count), max(sample_count // BATCH_SIZE, 1)
        ):
            yield Samples(*(field[indices] for field in samples))
