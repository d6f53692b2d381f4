PYTHON ?= python3
VENV ?= .venv
# uv finds or fetches the Python of .python-version. A machine without uv gets its own in .uv.
OWN_UV := .uv/bin/uv
UV ?= $(shell uv --version >/dev/null 2>&1 && echo uv || echo $(OWN_UV))
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-slow test-slurm test-install test-conda lint format docs rulegraph bench bench-features calibrate power

install: $(INSTALLED)

# From another folder, because pyenv starts no Python here unless it has that of .python-version.
$(OWN_UV):
	here=$$PWD && cd / && $(PYTHON) -m venv "$$here/.uv"
	.uv/bin/python -m pip install --quiet uv

$(VENV)/pyvenv.cfg: .python-version | $(filter $(OWN_UV),$(UV))
	$(UV) venv --quiet --clear --seed $(VENV)

# Without bytecode, every job takes three times as long to start where Python cannot write its own.
$(INSTALLED): $(VENV)/pyvenv.cfg pyproject.toml constraints.txt | $(filter $(OWN_UV),$(UV))
	$(UV) pip install --python $(BIN)/python --compile-bytecode --quiet \
		--constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	test -d demo || $(BIN)/rvflow simulate demo --preset tour
	$(BIN)/rvflow run demo/config.yaml --quiet rules
	@echo "The planted genes are in demo/truth.tsv."

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow and not deployment"

test-slow: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

test-slurm: $(INSTALLED)
	tests/slurm/cluster.sh $(BIN)/pytest -m deployment -k test_slurm

test-install: $(INSTALLED)
	$(BIN)/pytest -m deployment -k test_git_url

# Needs conda on the PATH. Set SNAKEMAKE_CONDA_PREFIX to keep the environments for next time.
test-conda: $(INSTALLED)
	$(BIN)/pytest -m deployment -k test_conda

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules config
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/snakefmt Snakefile rules config

docs: $(INSTALLED)
	$(BIN)/python -m rvflow.config.reference > docs/config.md

# Needs Graphviz. tred drops each arrow that a longer path implies.
rulegraph: $(INSTALLED)
	study=$$(mktemp -d) && trap 'rm -r "$$study"' EXIT && \
	$(BIN)/rvflow simulate "$$study/tour" --preset tour --samples 500 && \
	$(BIN)/rvflow run "$$study/tour" --rulegraph > "$$study/rules.dot" && \
	tred "$$study/rules.dot" | gvpr -c -f docs/rulegraph.gvpr | dot -Tsvg -o docs/rulegraph.svg

bench: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py

bench-features: $(INSTALLED)
	$(BIN)/python benchmarks/features.py

calibrate: $(INSTALLED)
	$(BIN)/python benchmarks/calibrate.py

power: $(INSTALLED)
	$(BIN)/python benchmarks/power.py
