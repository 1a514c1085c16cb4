PYTHON ?= python3
BIN := .venv/bin

.PHONY: sweep test lint release-check

sweep: .venv/installed
	$(BIN)/knowsweep edit -m search=medlasa dataset=sample dataset.limit=4 search.trials=6 \
		search.startup_trials=4 editor.tracing=fast editor.profile_cases=4 editor.steps=15

# Many tests wait on processes, so two run at a time. In their own order, the slowest files do not come last.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

# The manual's commands, and the built wheel in an environment of its own.
release-check: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 -m release

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
