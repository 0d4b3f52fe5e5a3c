PYTHON ?= python3
VENV ?= .venv
CORES ?= 2
WORKERS ?= 2
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: demo test setup pins

demo: setup
	$(BIN)/survcore run config/config.yaml --cores $(CORES)

test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -rs --numprocesses $(WORKERS) --dist loadfile

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

# Needs uv. One file serves every platform and Python version.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --quiet --output-file requirements.txt
