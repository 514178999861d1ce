"""Digit recognition with Hopfield networks.

>>> import hopcli
>>> noisy = hopcli.corrupt(hopcli.read("builtin:digits/7"), noise=0.2, seed=1)
>>> hopcli.recall(noisy).labels
['7']
"""

# Each name is imported on first use, so that `hopcli --help` does not wait for NumPy.
from hopcli.core.errors import HopcliError, HopcliWarning
from hopcli.core.version import VERSION as __version__
lazy from hopcli.api.corrupt import corrupt
lazy from hopcli.api.inputs import read
lazy from hopcli.api.loading import load
lazy from hopcli.api.model import Model
lazy from hopcli.api.recall import recall
lazy from hopcli.api.result import RecallResult
lazy from hopcli.api.store import store
lazy from hopcli.api.weights import from_weights
lazy from hopcli.core.patterns import Patterns
lazy from hopcli.experiments.capacity import capacity
lazy from hopcli.experiments.evaluation import evaluate
lazy from hopcli.experiments.sweep import sweep
lazy from hopcli.experiments.tours import tsp
lazy from hopcli.recognition.ocr import ocr

__all__ = [
    "HopcliError",
    "HopcliWarning",
    "Model",
    "Patterns",
    "RecallResult",
    "__version__",
    "capacity",
    "corrupt",
    "evaluate",
    "from_weights",
    "load",
    "ocr",
    "read",
    "recall",
    "store",
    "sweep",
    "tsp",
]
