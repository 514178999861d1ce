"""Contract tests for every implementation of Network."""

import math

import numpy as np
import pytest
from helpers import make_random_states

import hopcli
from hopcli.engine.networks.base import Network
from hopcli.engine.run import run_network

DIGITS = hopcli.read("builtin:digits", select=range(4))
MODEL_FACTORIES = {
    "integer weights": lambda: hopcli.store(DIGITS, rule="hebb"),
    "real weights": lambda: hopcli.store(DIGITS, rule="storkey"),
    "graded": lambda: hopcli.store(DIGITS, rule="newhop"),
    "binary": lambda: hopcli.from_weights(
        1 - np.eye(9), 4, states="binary", patterns={"on": [1] * 9}
    ),
    "continuous": lambda: hopcli.store(DIGITS, rule="projection", update="continuous"),
    "dense": lambda: hopcli.store(DIGITS, rule="dense"),
    "fitted": lambda: hopcli.store(hopcli.read(DIGITS, fit=(12, 12)), fitted=True),
    "reader": lambda: hopcli.load("builtin:reader"),
    "bidirectional": lambda: hopcli.store(DIGITS, targets=make_random_states(0, 4, 5, 6)),
}


def resolve_network(model):
    """Return the network that runs under the default dynamics of `model`."""
    return model.network.resolve_dynamics(model.resolve_dynamics())


def collect_subclasses(base):
    children = set(base.__subclasses__())
    return children.union(*map(collect_subclasses, children))


@pytest.fixture(scope="module", params=MODEL_FACTORIES)
def model(request):
    return MODEL_FACTORIES[request.param]()


@pytest.fixture
def network(model):
    return resolve_network(model)


@pytest.fixture
def probes(network):
    return make_random_states(1, 12, len(range(network.size)[network.probe_slice]))


def test_factories_cover_every_network_class():
    tested_classes = {type(resolve_network(factory())) for factory in MODEL_FACTORIES.values()}
    assert tested_classes == collect_subclasses(Network)


def test_probe_and_output_slices_select_their_layers(model, network, probes):
    states = network.embed_probes(probes)
    assert states.shape == network.compute_next_states(states, "keep").shape == (12, network.size)
    assert np.array_equal(states[:, network.probe_slice], probes)
    assert states[:, network.output_slice].shape == (12, model.targets.size)


def test_every_update_reports_convergence_and_never_increases_energy(model, probes):
    for update in model.network.supported_updates:
        dynamics = model.resolve_dynamics(update, max_steps=60)
        result = run_network(
            model.network, model.network.embed_probes(probes), dynamics, trajectory=True
        )
        max_period = result.network.get_max_period(dynamics)
        assert np.array_equal(result.settled, result.network.is_stable(result.states))
        assert result.periods.max() <= max_period < math.inf
        if update != "sync" or max_period == 1:
            for trajectory in result.trajectories:
                assert (np.diff(result.network.compute_energy(np.array(trajectory))) <= 1e-9).all()


def test_energy_and_next_state_are_independent_of_the_batch(network, probes):
    states = network.embed_probes(probes)
    assert network.compute_energy(states)[5] == pytest.approx(
        network.compute_energy(states[5:6])[0]
    )
    assert network.compute_next_states(states, "up")[5] == pytest.approx(
        network.compute_next_states(states[5:6], "up")[0]
    )


def test_pattern_is_most_similar_to_itself(model, network):
    patterns = model.archived_layers[0]
    similarities = network.compute_similarity(patterns.states, patterns)
    assert similarities.argmax(axis=1).tolist() == [*range(len(model.patterns))]


def test_weight_properties_match_the_matrix(model):
    if model.network.weights is None:
        with pytest.raises(hopcli.HopcliError, match="no weight matrix"):
            _ = model.weights
    else:
        assert model.network.weights.symmetric == np.array_equal(model.weights, model.weights.T)
        assert np.array_equal(model.network.weights.diagonal, model.weights.diagonal())


def test_network_round_trips_through_a_model_file(model, work_directory):
    probes = make_random_states(1, 12, model.patterns.size)
    model.save("m.npz")
    loaded_model = hopcli.load("m.npz")
    assert type(loaded_model.network) is type(model.network)
    assert loaded_model.recall(probes).energies == pytest.approx(model.recall(probes).energies)


def test_dense_energy_does_not_depend_on_the_storage_order(digits):
    model = hopcli.store(digits, rule="dense")
    assert model.energy(digits).tolist() == [-100] * 10
    probes = hopcli.corrupt(digits, 0.4, seed=0)
    reversed_model = hopcli.store(digits[::-1], rule="dense")
    assert model.energy(probes) == pytest.approx(reversed_model.energy(probes), abs=1e-9)
