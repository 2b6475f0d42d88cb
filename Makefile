PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto

.PHONY: demo test lint sweep conformance clean

demo: .venv/installed
	@$(BIN)/stacktool demo

test: .venv/installed-test
	$(PYTEST)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sweep: .venv/installed-test
	$(PYTEST) tests/scenarios/test_fault_sweep.py --every-fault

conformance: .venv/installed-test .venv/installed-conformance
	PYTHON=$(PYTHON) tests/conformance/install-tools
	$(PYTEST) tests/conformance

clean:
	rm -rf .venv .tools dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
