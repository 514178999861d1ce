"""Results that saved models depend on. To change them, increment FIT_VERSION or FEATURE_VERSION."""

import json

import numpy as np
import pytest
from helpers import FIXTURES

import hopcli

PINNED_RESULTS = json.loads((FIXTURES / "pictures" / "pinned.json").read_text())


@pytest.mark.parametrize("name", PINNED_RESULTS)
def test_image_keeps_its_bitmap_features_and_label(name):
    expected = PINNED_RESULTS[name]
    model = hopcli.load(FIXTURES / "format-1" / "fitted.npz")
    probe = model.read(FIXTURES / "pictures" / name)
    assert ["".join(row) for row in np.where(probe.bitmaps[0] > 0, "#", ".")] == expected["bitmap"]
    assert model.network.extract_features(probe.states)[0].tolist() == expected["features"]
    assert model.recall(probe).labels == [expected["label"]]
