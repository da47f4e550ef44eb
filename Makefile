# Each target sets up what it needs in .venv. Beyond Python, lint needs Verilator, and bench also g++.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
INSTALL := $(PIP) --editable

.PHONY: demo test test-slow test-long studies bench bench-commands bench-scale docs lint clean

demo: .venv/has-fobos
	$(BIN)/fobos demo -o build/demo --force

test: .venv/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal --durations=10

# Bitstreams and full-size emulated campaigns. CI runs these too.
test-slow: .venv/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow -rP --durations=10

# The longest campaigns behind docs/results.md.
test-long: .venv/has-test
	$(BIN)/python -m pytest -m long -s

# Runs the studies behind the manual's tables, which takes many hours, and writes those tables.
STUDIES ?= face-off cost-of-protection round-two scream softcore
STUDY_OPTIONS ?= --placements 1
studies: .venv/has-test
	for study in $(STUDIES); do \
	  $(BIN)/fobos study $$study -o build/studies/$$study $(STUDY_OPTIONS) || exit 1; \
	done
	$(BIN)/python -m tests.manual.study_tables build/studies

# ONLY picks modules of tests/benchmarks, as in ONLY="cpa snr".
bench: .venv/has-bench
	$(BIN)/python -m tests.benchmarks build/bench.json $(ONLY)

# Times every command, or those with a word of ONLY, and writes the tables in docs/performance.md.
bench-commands: .venv/has-bench
	$(BIN)/python -m tests.benchmarks.commands $(ONLY)

# Memory on a 10 GB run, and time at ten times the usual traces, samples and gates.
bench-scale: .venv/has-bench
	$(BIN)/python -m tests.benchmarks build/scale.json scale

# The manual and the reference as a site, at build/site/index.html. Any warning fails the build.
# The variable turns off the theme's advice to move to its successor.
docs: .venv/has-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --config-file website/mkdocs.yml

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	for shares in 1 2 3; do for width in 8 16 32; do \
	  for top in api_shell dut_wrapper; do \
	    $(VERILATOR_LINT) --top-module $$top -GSHARES=$$shares -GW=$$width || exit 1; \
	done; done; done
	$(VERILATOR_LINT) --top-module dut_wrapper -GPRNG=0
	$(VERILATOR_LINT) --top-module dut_wrapper -GRW=0
	$(VERILATOR_LINT) --top-module controller -GTERM_ADDRESS_W=0
	for top in control_fpga half_duplex_control half_duplex_dut \
	    adapter_inputs adapter_outputs adapter_reserve adapter_stream; do \
	  $(VERILATOR_LINT) --top-module $$top || exit 1; \
	done
	for top in ecp5_clock xilinx_clock power_on_reset; do \
	  $(VERILATOR_LINT) $(wildcard hw/boards/*.v) --top-module $$top || exit 1; \
	done
	$(VERILATOR_LINT) $(wildcard hw/boards/cw305/*.v) hw/boards/power_on_reset.v --top-module cw305_control

# Each core is linted with its own parameters, in tests/hw/test_built_in_cores.py.
VERILATOR_LINT = verilator --lint-only -Wall --default-language 1364-2001 \
  $(filter-out hw/boards/%,$(wildcard hw/*/*.v hw/wrapper/*/*.v))

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-fobos: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing fobos into .venv"
	$(INSTALL) .
	touch $@

# NewAE's library pins numpy 1, so it comes without its dependencies.
.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	@echo "Installing fobos and its '$*' tools into .venv"
	$(INSTALL) ".[$*]"
	$(if $(filter test,$*),$(PIP) --no-deps chipwhisperer==6.0.0)
	touch $@

clean:
	rm -rf build .venv
