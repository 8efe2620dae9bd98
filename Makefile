PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Many tests start a process, which without bytecode would compile Torsor's source again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal

.PHONY: demo test test-rest test-all torch lint bench docs clean

demo: $(VENV)/.torsor
	$(BIN)/torsor demo --out torsor-demo

test: $(VENV)/.development
	$(PYTEST) -m 'not exhaustive'

# The further seeds and the whole sweeps, of which `make test` has a sample.
test-rest: $(VENV)/.development
	$(PYTEST) -m exhaustive

test-all: $(VENV)/.development
	$(PYTEST)

# After this, `make test` also runs the tests that need PyTorch, Stable-Baselines3 or rsl_rl.
torch: $(VENV)/.torch

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.development
	$(BIN)/python -m benchmarks $(ONLY)

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/docs
	@echo Open build/docs/index.html

clean:
	rm -rf $(VENV) build dist torsor-demo .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.torsor: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ $(VENV)/.torsor

$(VENV)/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[docs]'
	touch $@

$(VENV)/.torch: $(VENV)/.development
	$(INSTALL) --editable '.[torch]' rsl-rl-lib stable-baselines3
	touch $@
