# Each target sets up what it needs in .venv. Only lint needs more than Python: Verilator.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-long bench lint clean

demo: .venv/has-test
	$(BIN)/fobos demo -o build/demo --force

test: .venv/has-test
	$(BIN)/python -m pytest

# The campaigns of a million traces behind docs/results.md.
test-long: .venv/has-test
	$(BIN)/python -m pytest -m long -s

bench: .venv/has-bench
	$(BIN)/python -m tests.benchmarks build/bench.json

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	for shares in 1 2 3; do for width in 8 16 32; do \
	  $(VERILATOR_LINT) --top-module ascon -GSHARES=$$shares -GW=$$width || exit 1; \
	done; done

VERILATOR_LINT = verilator --lint-only -Wall --default-language 1364-2001 \
  $(wildcard hw/*/*.v hw/cores/*/*.v)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing fobos and its '$*' tools into .venv"
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

clean:
	rm -rf build .venv
