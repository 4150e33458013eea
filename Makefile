PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
export PYTEST_ADDOPTS ?= -n 2

.PHONY: demo test pytest studies bench

demo: $(VENV)/.installed
	$(BIN)/priorreg compare priorreg/datasets/wave_train.csv --target y --hidden 8 \
		--activation centered_sigmoid --scaling robust --prior l2:0.1 --seed 0 --report report.html

test: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

pytest: $(VENV)/.installed
	$(BIN)/pytest -q $(TESTS)

studies: $(VENV)/.installed
	$(BIN)/python -m case_studies

bench: $(VENV)/.installed
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m benchmarks.sampling
	$(BIN)/python -m benchmarks.modes
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.survey

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
