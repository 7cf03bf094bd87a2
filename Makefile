PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: setup demo test lint test-kubernetes test-install benchmarks lock

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock --editable .
	touch $@

demo: $(READY)
	$(BIN)/python examples/digits.py

test: $(READY)
	$(BIN)/pytest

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
