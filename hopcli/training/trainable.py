"""The differentiable form of a recognizer, and its optimization, in PyTorch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hopcli.core.arrays import Array
from hopcli.recognition.class_memory import LOGIT_SCALE, PATTERNS_PER_CLASS
from hopcli.recognition.layers import Layer

WEIGHT_DECAY = 0.05
WARMUP_STEPS = 100
LOG_INTERVAL = 500  # in steps
MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 4


class TrainingPhase(NamedTuple):
    """A training set, and the optimization schedule to use on it."""

    mixture: Mapping[str, float]  # the relative frequency of each kind of sample
    seeds: range  # one for each generated line or glyph
    step_count: int
    learning_rate: float


class TrainableMemory(nn.Module):
    """`layers` with batch normalization, and the stored patterns of `class_count` classes.

    The convolutions run in `compute_dtype`; the parameters are always float32.
    """

    def __init__(
        self, layers: Sequence[Layer], class_count: int, compute_dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.layers = layers
        self.compute_dtype = compute_dtype
        self.weights = nn.ParameterList(
            torch.randn(layer.weight_shape[::-1]) / layer.weight_shape[0] ** 0.5 for layer in layers
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(layer.output_channels, momentum=0.02) for layer in layers
        )
        pattern_shape = class_count * PATTERNS_PER_CLASS, layers[-1].output_channels
        self.patterns = nn.Parameter(0.3 * torch.randn(pattern_shape))

    def apply_layers(
        self, inputs: Tensor, edit_activations: Callable[[Tensor], None] | None = None
    ) -> Tensor:
        """Return the last activations for the (B, H, W, channels) `inputs`, channels first.

        `edit_activations` may change each layer's output in place.
        """
        activations = inputs.permute(0, 3, 1, 2).to(self.compute_dtype)
        for layer, weights, norm in zip(self.layers, self.weights, self.norms, strict=True):
            kernel = weights.to(self.compute_dtype).view(layer.output_channels, *layer.kernel, -1)
            convolved = functional.conv2d(
                activations,
                kernel.permute(0, 3, 1, 2),
                stride=layer.stride,
                padding=layer.padding,
                dilation=(1, layer.dilation),
            )
            outputs = norm(convolved)
            if layer.residual:
                outputs = outputs + activations
            activations = outputs.float().tanh() if layer is self.layers[-1] else outputs.relu_()
            if edit_activations:
                edit_activations(activations)
        return activations

    def compute_logits(self, features: Tensor) -> Tensor:
        """Return the (T, classes) logits of the (T, features) `features`."""
        # Straight-through estimator: the patterns are ±1, and their gradient goes unchanged to
        # the real-valued parameters.
        patterns = self.patterns + (self.patterns.sign() - self.patterns).detach()
        overlaps = features @ patterns.T
        return LOGIT_SCALE * overlaps.view(len(features), -1, PATTERNS_PER_CLASS).amax(dim=2)

    @torch.no_grad()
    def export_parameters(self) -> tuple[list[Array], list[Array], Array]:
        """Return the weights and biases, with normalization folded in, and the ±1 patterns."""
        weights = []
        biases = []
        for matrix, norm in zip(self.weights, self.norms, strict=True):
            gain = norm.weight / (norm.running_var + norm.eps).sqrt()
            weights.append((matrix.T * gain).contiguous().numpy())
            biases.append((norm.bias - gain * norm.running_mean).numpy())
        return weights, biases, np.where(self.patterns.numpy() > 0, 1, -1)


def run_descent[Batch](
    model: TrainableMemory,
    batches: Iterable[Batch],
    accumulate_gradients: Callable[[Batch], float],
    step_count: int,
    learning_rate: float,
) -> list[float]:
    """Train `model` in place on `step_count` `batches`, and return the loss of each step.

    `accumulate_gradients` backpropagates a batch and returns its loss. Muon updates the weights of
    every layer but the first, and Adam the other parameters. The rate falls linearly to 0.
    """
    hidden_weights = list(model.weights)[1:]
    momenta = [torch.zeros_like(weights) for weights in hidden_weights]
    others = [
        parameter
        for parameter in model.parameters()
        if all(parameter is not weights for weights in hidden_weights)
    ]
    adam = torch.optim.Adam(others, learning_rate, fused=True)
    losses = []
    for step, batch in zip(range(step_count), batches, strict=False):
        losses.append(accumulate_gradients(batch))
        rate = learning_rate * min((step + 1) / WARMUP_STEPS, 1 - step / step_count)
        adam.param_groups[0]["lr"] = rate
        adam.step()
        for weights, momentum in zip(hidden_weights, momenta, strict=True):
            _apply_muon_step(weights, momentum, rate)
        model.zero_grad()
        model.patterns.data.clamp_(-1, 1)
        if (step + 1) % LOG_INTERVAL == 0:
            mean_loss = np.mean(losses[-LOG_INTERVAL:])
            print(f"step {step + 1:,} of {step_count:,}: loss {mean_loss:.3f}", flush=True)
    return losses


@torch.no_grad()
def _apply_muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Move `weights` along their orthogonalized Nesterov `momentum`, which is updated in place.

    torch.optim.Muon does the same in bfloat16, which takes longer than the whole backward pass on
    a processor without instructions for that type.
    """
    momentum.lerp_(weights.grad, 1 - MOMENTUM)
    update = weights.grad.lerp(momentum, MOMENTUM)
    update /= update.norm() + 1e-7
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = update @ update.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        update = torch.addmm(update, polynomial, update, beta=linear)
    adam_scale = 0.2 * max(weights.shape) ** 0.5  # gives the update the size of Adam's
    weights.mul_(1 - rate * WEIGHT_DECAY).add_(update, alpha=-rate * adam_scale)
