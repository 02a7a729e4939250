PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
WORKERS = -n auto --maxprocesses 4 --dist worksteal

# Packages are installed uncompiled, which is quicker, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint docs wheel oldest benchmark

demo: $(VENV)/.core
	$(BIN)/symlift demo

# The parts that everything rests on, and the wiring check.
quick: $(VENV)/.dev
	$(ONE_THREAD) $(BIN)/pytest $(WORKERS) tests/test_layers.py tests/core tests/dimensions tests/groups \
		tests/io/tables tests/arrays/wiring tests/units/formulas/test_given.py

test: $(VENV)/.dev
	$(ONE_THREAD) $(BIN)/pytest $(WORKERS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Build the manual into build/docs. Any warning is an error.
docs: $(VENV)/.dev
	rm -rf docs/api/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/docs

# Build the wheel, install it with no extras outside the checkout, and use it as a stranger would.
wheel:
	rm -rf dist
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(PYTHON) -m venv "$$scratch" && \
	"$$scratch/bin/pip" install --quiet build && \
	"$$scratch/bin/python" -m build --quiet && \
	"$$scratch/bin/pip" install --quiet --no-compile dist/*.whl && \
	cd "$$scratch" && \
	ls lib/python*/site-packages/symlift/py.typed && \
	bin/symlift demo && test -s symlift-demo.png && \
	bin/python "$(CURDIR)/tests/installed.py"

# Install every dependency at its lower bound in pyproject.toml, and run the demo and the tests.
oldest:
	mkdir -p build
	grep -oE '"[a-z][][a-z0-9,-]*>=[0-9.]+' pyproject.toml | \
	sed -E 's/"//; s/\[.*\]//; s/>=/==/' > build/oldest.txt
	grep -v '^torch==' requirements-dev.txt > build/tools.txt
	$(PYTHON) -m venv --clear build/oldest
	build/oldest/bin/pip install --quiet --no-compile -c build/oldest.txt -r build/tools.txt
	build/oldest/bin/symlift demo --out build/demo.png
	$(ONE_THREAD) build/oldest/bin/pytest $(WORKERS)

benchmark: $(VENV)/.dev
	$(BIN)/python benchmarks/table1.py

$(VENV)/.core: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile -e .
	touch $@

$(VENV)/.dev: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt
	touch $@ $(VENV)/.core
