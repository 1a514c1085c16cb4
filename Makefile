BIN := .venv/bin
UV := $(or $(shell command -v uv),.uv/bin/uv)
# Many tests wait on processes, so two run at a time.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2

.PHONY: docs install sweep test lint release-check gpu-check

install: .venv/installed

sweep: install
	$(BIN)/knowsweep edit -m editor=ft editor.lr=3e-4,1e-3 editor.steps=5,10,15 dataset=sample dataset.limit=4 \
		metrics.fluency=false metrics.generation=false drift.passages=4 drift.question_limit=0

# In their own order, the slowest files do not come last.
test: install
	$(PYTEST) --dist=loadfile --no-loadscope-reorder

# The slow checks: the manual's commands, the built wheel, clusters, killed processes and larger real models.
release-check: install
	$(PYTEST) --dist=loadfile -m release

# Every editor, mode and model family against the CPU, then LoRA's speed on 7B-shaped random weights.
# GPUS=pretend makes the comparisons on imitated GPUs, and times nothing.
gpu-check: install
ifeq ($(GPUS),pretend)
	$(PYTEST) tests/devices -m ''
else
	$(BIN)/pytest tests/devices -m '' --real-gpus
	$(BIN)/python -m benchmarks.editing --random-llama 32 --dtype bf16 --plain-cases 4
	$(BIN)/python -m benchmarks.editing --random-llama 32 --dtype bf16 --plain-cases 4 --cuda-graphs
endif

# Writes the generated reference pages, and builds the manual in site/.
docs: install
	$(BIN)/python tools/reference.py
	$(BIN)/zensical build --strict --clean

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(UV) pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@

# uv finds the Python that .python-version names, and downloads it if the machine has none.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

# From outside the checkout: in it, pyenv's python3 fails unless pyenv itself has that version.
.uv/bin/uv:
	cd / && python3 -m venv '$(CURDIR)/.uv'
	.uv/bin/pip install --quiet uv
