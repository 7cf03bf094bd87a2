"""Write scikit-learn's digits to Zarr, train on a local cluster, save, reload and score."""

import tempfile

import zarr
from distributed import Client
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from daskmlp import MLPClassifier, load

if __name__ == "__main__":
    digits = load_digits()
    X, X_test, y, y_test = train_test_split(digits.images, digits.target, random_state=0)

    with tempfile.TemporaryDirectory() as folder:
        store = zarr.open_group(f"{folder}/digits.zarr", mode="w")
        store.create_array("X", data=X, chunks=(256, 8, 8))
        store.create_array("y", data=y, chunks=(256,))

        with Client(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
            model = MLPClassifier(replicas=2, random_state=0).fit(store["X"], store["y"])
        model.save(f"{folder}/model.safetensors")

        reloaded = load(f"{folder}/model.safetensors")
        print(f"Test accuracy: {reloaded.score(X_test, y_test):.3f}")
