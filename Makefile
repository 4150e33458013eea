PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PYTEST_ADDOPTS ?= -n 2

.PHONY: demo test studies bench

demo: $(VENV)/.installed
	$(BIN)/python -c "import numpy, priorreg; rows = numpy.column_stack(priorreg.datasets.simulate_wave(1000, seed=1)); \
		numpy.savetxt('$(VENV)/wave_test.csv', rows, '%.17g', ',', header='x,y', comments='')"
	$(BIN)/priorreg compare priorreg/datasets/wave_train.csv --test $(VENV)/wave_test.csv --target y \
		--hidden 8 --prior l2:0.003 --seed 0 --report report.html

test: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

studies: $(VENV)/.installed
	$(BIN)/python -m case_studies

bench: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m benchmarks.sampling
	$(BIN)/python -m benchmarks.sampling --applied
	$(BIN)/python -m benchmarks.additive
	$(BIN)/python -m benchmarks.modes
	$(BIN)/python -m benchmarks.wide
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.survey

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
