PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: play demo test examples lint

play: $(READY)
	$(BIN)/jaxzero play connect-four

demo: $(READY)
	$(BIN)/python experiments/connect_four.py --minutes 2

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not examples"

examples: $(READY)
	$(BIN)/pytest --numprocesses 2 -m examples

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
