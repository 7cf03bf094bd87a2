PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
TESTS ?= tests --ignore tests/kubernetes
PARALLEL ?= --numprocesses 2 --dist loadfile

.PHONY: setup demo test test-oldest lint test-kubernetes test-install benchmarks lock

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock --editable .
	touch $@

.venv-demo/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv-oldest/.installed: pyproject.toml requirements-oldest.lock
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --requirement requirements-oldest.lock --editable .
	touch $@

demo: .venv-demo/.installed
	.venv-demo/bin/python examples/digits.py

test: $(READY)
	$(BIN)/pytest $(PARALLEL)

# The oldest versions have no wheels for the newest Pythons, so PYTHON should be 3.11.
test-oldest: .venv-oldest/.installed
	.venv-oldest/bin/pytest $(PARALLEL) $(TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-kubernetes: $(READY)
	PYTHON=$(CURDIR)/$(BIN)/python tests/kubernetes/run

# Installs a wheel, and the last commit by its git URL, into new environments and uses them.
test-install:
	PYTHON=$(PYTHON) tests/install.sh

# DATA is the folder of data sets that docs/benchmarks.md describes.
benchmarks: $(READY)
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[benchmarks]'
	$(BIN)/python benchmarks/speed.py $(DATA)

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
	uv pip compile --quiet --python-version 3.11 --extra test --no-header --no-annotate \
		--resolution lowest-direct --upgrade pyproject.toml --output-file requirements-oldest.lock
