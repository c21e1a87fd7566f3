PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/pip

.PHONY: demo test thorough lint lowest

demo: .venv/installed
	$(BIN)/nonself demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal

thorough: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal --thorough

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo and the tests, on the lowest versions that pyproject.toml allows.
lowest: | $(BIN)/pip
	$(BIN)/pip install -q uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install -q --python .venv-lowest --resolution lowest-direct -e '.[all]'
	$(BIN)/uv pip install -q --python .venv-lowest openpyxl pandas playwright pyarrow pytest pytest-xdist
	.venv-lowest/bin/nonself demo
	.venv-lowest/bin/pytest -q -n auto --dist worksteal

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(PIP) install -q --no-compile -e '.[dev]'
	touch $@ .venv/installed
