PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: play demo test notebooks lint

play: $(READY)
	$(BIN)/jaxzero play connect-four

demo: $(READY)
	$(BIN)/python experiments/connect_four.py --minutes 2

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not notebooks"

notebooks: $(READY)
	$(BIN)/pytest --numprocesses 2 tests/test_notebooks.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
