import pickle
import subprocess
import sys

import dask.array as da
import jax.numpy as jnp
import numpy as np
import pytest

from daskmlp import MLPArchitecture, MultilayerPerceptron, load
from daskmlp.model.storage import VERSIONS, DamagedFileError

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def sigmoids(inputs, *layers):
    architecture = MLPArchitecture(inputs)
    for units, bias in layers:
        architecture = architecture.with_layer(units, "sigmoid", bias)
    return architecture


def random_model(architecture, dtype="float32"):
    flat = architecture.initial_parameters(np.random.default_rng(0))
    return MultilayerPerceptron(architecture, flat, dtype)


def test_ignites_single_neuron():
    model = MultilayerPerceptron(sigmoids(1, (1, False)), [1])
    assert model.apply([[2]]).item() == pytest.approx(0.880797, abs=1e-6)


def test_ignites_hand_set_xor():
    flat = [20, 20, -20, -20, -10, 30, 20, 20, -30]
    model = MultilayerPerceptron(sigmoids(2, (2, True), (1, True)), flat)
    assert model.apply(BITS).ravel() == pytest.approx([0, 1, 1, 0], abs=1e-4)


def test_ignites_stacked_halves_equal_the_whole():
    whole = MultilayerPerceptron(sigmoids(4, (3, False), (2, False)), np.ones(18))
    first = MultilayerPerceptron(sigmoids(4, (3, False)), np.ones(12))
    stacked = first.then(MultilayerPerceptron(sigmoids(3, (2, False)), np.ones(6)))
    assert stacked.architecture == whole.architecture
    for model in (whole, stacked):
        assert model.apply([1, 2, 3, 4]) == pytest.approx([0.952568] * 2, abs=1e-6)


def test_ignites_parameter_count_and_order():
    assert sigmoids(10, (13, True), (17, False)).n_parameters == 364
    model = MultilayerPerceptron(sigmoids(3, (2, False), (1, True)), range(1, 10))
    assert [w.tolist() for w in model.weights] == [[[1, 2, 3], [4, 5, 6]], [[7, 8]]]
    assert model.biases[0] is None
    assert model.biases[1].tolist() == [9]


def test_step_gates_stack_into_xor():
    gate = MLPArchitecture(2).with_layer(1, "step")
    gates = {
        (0.5, 0.5, -0.7): [0, 0, 0, 1],
        (-0.5, -0.5, 0.7): [1, 1, 1, 0],
        (0.5, 0.5, -0.2): [0, 1, 1, 1],
    }
    for flat, truth in gates.items():
        assert MultilayerPerceptron(gate, flat).apply(BITS).ravel().tolist() == truth
    nand_or = MultilayerPerceptron(
        MLPArchitecture(2).with_layer(2, "step"), [-0.5, -0.5, 0.5, 0.5, 0.7, -0.2]
    )
    xor = nand_or.then(MultilayerPerceptron(gate, [0.5, 0.5, -0.7]))
    assert xor.apply(BITS).ravel().tolist() == [0, 1, 1, 0]


def test_a_model_cannot_be_changed():
    flat = np.ones(3, "float32")
    model = MultilayerPerceptron(sigmoids(2, (1, True)), flat)
    flat[0] = 5
    assert model.parameters.tolist() == [1, 1, 1]
    for array in (model.parameters, model.weights[0], pickle.loads(pickle.dumps(model)).parameters):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 2


@pytest.mark.parametrize("chunks", [((5, 0, 5), 2, 3), (4, 1, 2)])
def test_lazy_images_give_what_numpy_rows_give(chunks):
    model = random_model(sigmoids(6, (4, True), (3, True)))
    images = np.random.default_rng(1).normal(size=(10, 2, 3))
    lazy = model.apply(da.from_array(images, chunks))
    assert lazy.shape == (10, 3)
    np.testing.assert_allclose(lazy.compute(), model.apply(images.reshape(10, 6)), rtol=1e-5)


def test_a_large_model_is_in_the_graph_once():
    model = random_model(MLPArchitecture(1000).with_layer(1000))
    graph = dict(model.apply(da.zeros((500, 1000), chunks=(1, 1000))).dask)
    assert len(pickle.dumps(graph)) < 1.2 * model.parameters.nbytes


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MLPArchitecture(0), "positive integer"),
        (lambda: MLPArchitecture(2).with_layer(2.5), "positive integer"),
        (lambda: MLPArchitecture(2).with_layer(2, "rellu"), "Unknown activation 'rellu'"),
        (lambda: MultilayerPerceptron(MLPArchitecture(2), []), "no layer"),
        (lambda: MultilayerPerceptron(sigmoids(2, (1, True)), [1]), "3 parameters"),
        (lambda: MultilayerPerceptron(sigmoids(1, (1, False)), [np.nan]), "NaN"),
        (lambda: random_model(sigmoids(2, (1, True))).apply(np.ones((4, 3))), "rows of 2 values"),
        (lambda: (m := random_model(sigmoids(2, (1, True)))).then(m), "Cannot stack"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_saved_model_comes_back_whole(dtype, tmp_path, s3):
    model = random_model(sigmoids(2, (3, True), (1, False)), dtype)
    for path in (tmp_path / "new" / "model.safetensors", f"{s3}/model.safetensors"):
        model.save(path)
        loaded = load(path)
        assert (loaded.architecture, loaded.dtype) == (model.architecture, dtype)
        np.testing.assert_array_equal(loaded.parameters, model.parameters)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["model.safetensors"]


def test_own_activations_are_asked_for_by_name(tmp_path):
    first, second = (lambda x: jnp.sin(x)), (lambda x: jnp.cos(x))
    model = random_model(MLPArchitecture(2).with_layer(3, first).with_layer(1, second))
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"functions=\{'<lambda>': ..., '<lambda>_1': ...\}"):
        load(tmp_path / "model")
    loaded = load(tmp_path / "model", functions={"<lambda>": first, "<lambda>_1": second})
    (w1, w2), (b1, b2) = model.weights, model.biases
    np.testing.assert_allclose(
        loaded.apply(BITS), np.cos(np.sin(BITS @ w1.T + b1) @ w2.T + b2), 1e-5
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-3],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"sigmoid", b"softmax"),
        lambda content: pickle.dumps(print),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    path = tmp_path / "model"
    random_model(sigmoids(2, (1, True))).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DamagedFileError, match="damaged"):
        load(path)


def test_a_file_from_a_later_release_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(VERSIONS, "model", 99)
        random_model(sigmoids(2, (1, True))).save(tmp_path / "model")
    with pytest.raises(ValueError, match="version 99"):
        load(tmp_path / "model")


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model"
    random_model(sigmoids(2, (1, True))).save(path)
    before = path.read_bytes()
    script = f"""
import resource, numpy as np, daskmlp
big = daskmlp.MultilayerPerceptron(daskmlp.MLPArchitecture(999).with_layer(100), np.ones(100_000))
resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
big.save({str(path)!r})
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "File too large" in result.stderr
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
