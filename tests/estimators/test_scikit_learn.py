import dask.array as da
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from daskmlp import MLPClassifier, MLPRegressor

X, y = load_iris(return_X_y=True)
STOCHASTIC = "repeating a row changes which rows share a batch, which a weight does not"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": STOCHASTIC,
    "check_sample_weight_equivalence_on_sparse_data": STOCHASTIC,
}


@parametrize_with_checks(
    [MLPClassifier((32,)), MLPRegressor((32,))], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipelines_and_searches():
    pipeline = make_pipeline(PCA(3), MLPClassifier((16,), random_state=0))
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.9
    search = GridSearchCV(pipeline, {"mlpclassifier__learning_rate_init": [1e-7, 1e-2]}, cv=2)
    assert search.fit(X, y).best_params_ == {"mlpclassifier__learning_rate_init": 1e-2}


@pytest.mark.parametrize("lazy", [False, True])
def test_fits_inside_every_slot_of_a_cluster_do_not_deadlock(lazy, client):
    def fit(seed):
        rows = da.from_array(X, 50) if lazy else X
        return MLPClassifier((16,), random_state=seed).fit(rows, y).score(X, y)

    assert np.min(client.gather(client.map(fit, range(3)))) > 0.9
