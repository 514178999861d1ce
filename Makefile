# Every target installs its dependencies in .venv. PYTHON must be 3.15 or newer.
PYTHON ?= python3
BIN := .venv/bin
CONSTRAINTS := .ci/constraints.txt
# `make bench` compares `hopcli ocr` with RapidOCR, whose onnxruntime has no Python 3.15 build.
RAPIDOCR_PYTHON ?= python3.14

.PHONY: demo test lock bench accuracy models clean

demo: .venv/.has-plain
	@$(BIN)/hopcli demo

test: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	sh .ci/installed $(BIN)/python
	$(BIN)/pytest --numprocesses logical --cov --cov-report=
	@echo "Line coverage: $$($(BIN)/coverage report --format=total)%. For details: $(BIN)/coverage report"

# Pin the dependencies of `make test` to their latest releases.
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --upgrade uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.15 \
		--no-header --no-annotate --upgrade --quiet --output-file $(CONSTRAINTS)

bench: .venv/.has-bench
	$(BIN)/python -m compileall -q hopcli
	$(BIN)/python tests/bench/release.py
	$(BIN)/python tests/bench/engine.py
	$(BIN)/python tests/bench/commands.py
	@$(MAKE) --no-print-directory .venv/rapidocr/.installed \
		|| echo "RapidOCR could not be installed with $(RAPIDOCR_PYTHON), so its columns are empty."
	$(BIN)/python tests/bench/ocr.py

accuracy: .venv/.has-bench
	$(BIN)/python tests/bench/accuracy.py

# `reader` and `numbers` require PyTorch and Debian's fonts, and list any missing font packages.
# Each takes about an hour or more.
models: .venv/.has-dev .venv/.has-train
	$(BIN)/pytest tests/training
	$(BIN)/hopcli store builtin:digits -o hopcli/models/digits.npz
	$(BIN)/python -m hopcli.training reader hopcli/models/reader.npz
	$(BIN)/python -m hopcli.training numbers hopcli/models/numbers.npz

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(CONSTRAINTS) --editable ".[dev]"
	@touch $@

# The stem is the name of an extra, or "plain" for none.
.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(filter-out [plain],[$*])"
	@touch $@

.venv/rapidocr/.installed: | $(BIN)/python
	$(RAPIDOCR_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet "rapidocr>=3.10.1" "onnxruntime>=1.32"
	@touch $@
