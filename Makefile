PYTHON ?= python3
JOBS ?= 24
run-real: JOBS = 8
BIN = .venv/bin
# tests/conftest.py groups and orders the tests.
IN_GROUPS = --dist loadgroup --no-loadscope-reorder
# Each process that a test starts would compile kubevet anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run run-real test test-all lint test-real-node test-real-gpu generated

run: .venv/.runs
	$(BIN)/kubevet run --jobs $(JOBS) $(ARGS)

run-real: .venv/.real
	$(BIN)/python -m real_cluster run --jobs $(JOBS) $(ARGS)

# ARGS may choose only tests of one kind, and pytest fails a run that has none.
test: lint
ifdef ARGS
	$(BIN)/pytest --numprocesses 4 --dist worksteal $(ARGS)
else
	$(BIN)/pytest -m "not heavy and not long" --numprocesses 6 $(IN_GROUPS)
	$(BIN)/pytest -m "heavy and not long" --numprocesses 2 $(IN_GROUPS)
endif

test-all: test
	$(BIN)/pytest -m "long and not heavy" --numprocesses 3 --dist worksteal
	$(BIN)/pytest -m "long and heavy"
	$(BIN)/kubevet prove

lint: .venv/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test-real-node: .venv/.tests
	$(BIN)/python -m real_cluster check
	$(BIN)/pytest -m real $(ARGS)
ifndef ARGS
	$(BIN)/python -m real_cluster prove
endif

test-real-gpu: .venv/.tests
	KUBEVET_REAL_GPU=1 $(BIN)/pytest tests/real_node/test_real_gpu.py $(ARGS)

generated: .venv/.tests
	$(BIN)/python tests/generated.py
	$(BIN)/python tests/platform_table.py

.venv/.runs: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	touch $@

.venv/.real: .venv/.runs real_cluster/requirements.txt
	$(BIN)/pip install --quiet -r real_cluster/requirements.txt
	touch $@

.venv/.tests: .venv/.real requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
