#!/usr/bin/env bash
# Trains and predicts outside the checkout, from a wheel and from a git URL, with no lock file.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv env
env/bin/pip wheel --quiet --no-deps --wheel-dir dist "$repository"
env/bin/python -c 'print("x,y", *(f"{i % 97},{i % 97 > 40}" for i in range(500)), sep="\n")' >data.csv

for source in dist/*.whl "git+file://$repository"; do
    env/bin/pip install --quiet "$source"
    env/bin/daskmlp train data.csv --target y --out model --overwrite --workers 2 --quiet
    env/bin/daskmlp predict model data.csv --out predictions.csv --overwrite
    env/bin/daskmlp evaluate model data.csv --json |
        env/bin/python -c 'import json, sys; assert json.load(sys.stdin)["accuracy"] > 0.95'
    env/bin/pip uninstall --quiet --yes daskmlp
done
echo "Both installs train and predict."
