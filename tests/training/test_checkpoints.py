import os
import signal

import dask.array as da
import numpy as np
import optax
import pandas as pd
import pytest
import zarr

from daskmlp import (
    SGD,
    AdamW,
    MLPArchitecture,
    MLPClassifier,
    MLPRegressor,
    MLPTrainer,
    UpdatesStrategy,
)
from daskmlp.estimators.settings import Settings
from daskmlp.training.checkpoints import FILES_KEPT

X = np.random.default_rng(0).normal(size=(1000, 3))
y = (X[:, 0] * X[:, 1] > 0).astype(int)
NETWORK = MLPArchitecture(3).with_layer(8).with_layer(2, "softmax")


def trainer(**settings):
    strategy = UpdatesStrategy(AdamW(0.01), outer_momentum=0.5)
    usual = {"update_strategy": strategy, "max_iterations": 100, "local_iterations": 10, "seed": 0}
    return MLPTrainer(NETWORK, "cross_entropy", replicas=2, **usual | settings)


def stop_at(iteration):
    return lambda report: report.iteration == iteration


def signal_at(iteration, number):
    return lambda report: report.iteration == iteration and os.kill(os.getpid(), number)


@pytest.fixture(scope="module")
def undisturbed():
    return trainer().fit(X, y).parameters


@pytest.mark.parametrize("remote", [False, True])
def test_a_stopped_fit_resumes_exactly(remote, undisturbed, tmp_path, s3):
    folder = f"{s3}/fit" if remote else tmp_path / "fit"
    trainer(checkpoint=folder, callbacks=stop_at(4)).fit(X, y)
    seen = []
    resumed = trainer(checkpoint=folder, callbacks=lambda report: seen.append(report.iteration))
    for _ in range(2):  # The second time it is finished, and only returns its model.
        np.testing.assert_array_equal(resumed.fit(X, y).parameters, undisturbed)
        assert len(resumed.history_) == 10
    assert seen == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_model_a_checkpoint_and_a_clean_cluster(number, tmp_path, anywhere):
    interrupted = trainer(checkpoint=tmp_path, callbacks=signal_at(3, number))
    with pytest.raises(KeyboardInterrupt):
        interrupted.fit(X, y)
    three = trainer(max_iterations=30).fit(X, y)
    np.testing.assert_array_equal(interrupted.model_.parameters, three.parameters)
    resumed = trainer(checkpoint=tmp_path).fit(X, y)
    np.testing.assert_array_equal(resumed.parameters, trainer().fit(X, y).parameters)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_an_estimator_resumes_with_its_own_choices_elsewhere(tmp_path, request):
    # No seed is given, so the seed too has to come from the checkpoint.
    first = MLPClassifier((8,), checkpoint=tmp_path, callbacks=signal_at(5, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        first.fit(X, y)
    assert len(first.history_) == 5
    assert first.predict(X).shape == (1000,)
    (oldest, *_) = sorted(tmp_path.iterdir())
    from_start = tmp_path / "again"
    from_start.mkdir()
    (from_start / oldest.name).write_bytes(oldest.read_bytes())
    expected = MLPClassifier((8,), checkpoint=from_start).fit(X, y)

    request.getfixturevalue("client")
    resumed = MLPClassifier((8,), checkpoint=tmp_path).fit(X, y)
    assert resumed.recipe_ == first.recipe_
    assert resumed.history_[:5] == first.history_
    np.testing.assert_allclose(resumed.model_.parameters, expected.model_.parameters, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 64}, "batch_size was 128 and is now 64"),
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"update_strategy": SGD()}, "optimizer was 'AdamW.* and is now 'SGD"),
    ],
)
def test_other_settings_are_refused_and_nothing_is_touched(change, message, tmp_path):
    trainer(checkpoint=tmp_path, callbacks=stop_at(2)).fit(X, y)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=message):
        trainer(checkpoint=tmp_path, **change).fit(X, y)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_optax_optimizer_is_known_by_what_it_computes(tmp_path):
    for _ in range(2):
        trainer(checkpoint=tmp_path, update_strategy=optax.adam(0.01)).fit(X, y)
    with pytest.raises(ValueError, match="code of your own functions differs"):
        trainer(checkpoint=tmp_path, update_strategy=optax.adam(0.02)).fit(X, y)


@pytest.mark.parametrize("make", [trainer, lambda **given: MLPRegressor((8,), **given)])
def test_new_values_at_the_same_path_are_other_data(make, tmp_path):
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(300, 3))
    make(checkpoint=tmp_path / "fit").fit(da.from_zarr(tmp_path / "X.zarr"), y)
    make(checkpoint=tmp_path / "fit").fit(stored, y)
    stored[777, 1] += 1e-3
    with pytest.raises(ValueError, match="the data differs"):
        make(checkpoint=tmp_path / "fit").fit(da.from_zarr(tmp_path / "X.zarr"), y)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(undisturbed, tmp_path):
    trainer(checkpoint=tmp_path, checkpoint_interval=0, callbacks=stop_at(6)).fit(X, y)
    files = sorted(tmp_path.iterdir())
    assert len(files) == FILES_KEPT
    files[-1].write_bytes(files[-1].read_bytes()[:-10])
    with pytest.warns(UserWarning, match="damaged; resuming from the one before"):
        model = trainer(checkpoint=tmp_path).fit(X, y)
    np.testing.assert_array_equal(model.parameters, undisturbed)

    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    with (
        pytest.warns(UserWarning, match="damaged"),
        pytest.raises(ValueError, match="Every checkpoint"),
    ):
        trainer(checkpoint=tmp_path).fit(X, y)


def test_an_unwritable_folder_is_found_before_the_data_is_read(tmp_path):
    (tmp_path / "file").touch()
    unreadable = da.from_array(X).map_blocks(lambda block: 1 / 0, meta=X[:0])
    with pytest.raises(OSError, match=r"Cannot write|Not a directory"):
        trainer(checkpoint=tmp_path / "file" / "fit").fit(unreadable, y)


def test_new_defaults_rules_and_sizes_do_not_strand_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 300)
    table = pd.DataFrame(X, columns=list("abc")).assign(shop=np.arange(1000).astype(str))
    table["shop"] = table["shop"].str[-2:] + "x"
    usual = {"embeddings": True, "max_epochs": 4, "random_state": 0}
    expected = MLPClassifier(**usual).fit(table, y)
    MLPClassifier(**usual, checkpoint=tmp_path, callbacks=stop_at(3)).fit(table, y)

    monkeypatch.setattr("daskmlp.execution.sizes.PARTITION_ROWS", 400)
    monkeypatch.setattr("daskmlp.data.learning.MAX_CODE", 20)
    monkeypatch.setattr("daskmlp.data.learning.robust_scale", None)
    monkeypatch.setattr("daskmlp.data.preparation.auto_fraction", lambda data: 0.5)
    monkeypatch.setattr("daskmlp.estimators.networks.RAMPS", 3)
    monkeypatch.setattr(Settings.__dataclass_fields__["hidden_layer_sizes"], "default", (9,))
    resumed = MLPClassifier((9,), **usual, checkpoint=tmp_path).fit(table, y)
    np.testing.assert_array_equal(resumed.model_.parameters, expected.model_.parameters)
    with pytest.raises(ValueError, match=r"hidden_layer_sizes was 'auto' and is now \[8\]"):
        MLPClassifier((8,), **usual, checkpoint=tmp_path).fit(table, y)


def test_other_validation_rows_and_another_starting_model_are_refused(tmp_path):
    model = MLPRegressor((4,), max_epochs=1, checkpoint=tmp_path).fit(X, y, None, (X[:50], y[:50]))
    for validation in (None, (X[:51], y[:51])):
        with pytest.raises(ValueError, match="the validation data differs"):
            model.fit(X, y, None, validation)
    with pytest.raises(ValueError, match="the starting model differs"):
        model.set_params(warm_start=True).fit(X, y, None, (X[:50], y[:50]))


def test_an_interrupt_before_the_first_iteration_leaves_the_earlier_model(monkeypatch):
    def interrupt(self, progress):
        raise KeyboardInterrupt

    model = MLPClassifier((4,), max_epochs=1).fit(X, y)
    before = model.model_
    monkeypatch.setattr("daskmlp.training.graph.Iterations.after", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.model_ is before
