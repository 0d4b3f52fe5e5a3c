PYTHON ?= python3
VENV ?= .venv
CORES ?= 2
WORKERS ?= 2
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# Beside the demo, which fits four kinds and draws a report.
QUICK := tests/readers/test_clinical_files.py tests/cohort/test_samples.py tests/readers/test_genotype_files.py

.PHONY: demo test setup pins versions

demo: setup
	$(BIN)/survcore run config/config.yaml --cores $(CORES)

# Reordering would leave the files with a few slow tests to the end, with one worker idle.
test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -rs --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

# A quick set in an environment of its own. RESOLUTION=lowest-direct takes the lower bounds of pyproject.toml.
RESOLUTION ?= highest
OTHER := $(VENV)/$(RESOLUTION)
versions: export NUMBA_CACHE_DIR := $(abspath $(OTHER))/kernels
versions: setup
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(OTHER)
	$(BIN)/uv pip install --quiet --python $(OTHER) --resolution $(RESOLUTION) --editable ".[formats]"
	$(BIN)/uv pip install --quiet --python $(OTHER) pytest hypothesis openpyxl
	$(OTHER)/bin/survcore run config/config.yaml --cores 1 --results $(OTHER)/results
	$(OTHER)/bin/survcore verify $(OTHER)/results
	$(OTHER)/bin/pytest -q -p no:cacheprovider -W ignore::DeprecationWarning -W ignore::FutureWarning $(QUICK)

# One file serves every platform and Python version.
pins: setup
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --quiet --output-file requirements.txt
