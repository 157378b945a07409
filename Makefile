export PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
READY := .venv/.ready
# JAX complains at every start if it has a GPU's compiler and no GPU, so that is kept apart.
H100 := .venv-h100
PINNED := --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: play demo test test-all test-slow examples compile-checks oldest newest lint reference

play: $(RUNTIME)
	$(BIN)/jaxzero play connect-four

demo: $(RUNTIME)
	$(BIN)/python experiments/connect_four.py --minutes 2

test: $(READY)
	$(PYTEST) -m "not examples and not slow"

test-slow: $(READY)
	$(PYTEST) -m "slow and not examples"

test-all: test test-slow

examples: $(READY)
	$(BIN)/pytest --numprocesses 2 -m examples

compile-checks: $(H100)/.ready
	$(H100)/bin/pytest --numprocesses 2 --dist loadgroup --confcutdir tests/h100 tests/h100

oldest: RESOLUTION := lowest-direct
newest: RESOLUTION := highest
oldest newest:
	rm -rf .venv-$@
	UV_RESOLUTION=$(RESOLUTION) .ci/install .venv-$@ --editable '.[gym,atari,notebooks,bench,tests]'
	VERSIONS=$@ .venv-$@/bin/pytest --numprocesses 2 --confcutdir tests/versions tests/versions

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/pdoc --docformat google --output-directory build/reference jaxzero

$(RUNTIME): pyproject.toml constraints.txt
	.ci/install .venv $(PINNED) .
	touch $@

$(READY): pyproject.toml constraints.txt
	.ci/install .venv $(PINNED) '.[dev]'
	touch $@ $(RUNTIME)

$(H100)/.ready: pyproject.toml constraints.txt
	.ci/install $(H100) $(PINNED) '.[compile-checks]'
	touch $@
