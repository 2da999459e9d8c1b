PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test lint bench testdata

demo: $(READY)
	$(BIN)/popstruct pca --bfile testdata/cohort
	$(BIN)/popstruct twtest --bfile testdata/cohort
	$(BIN)/popstruct map --bfile testdata/cohort

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 -rs

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

testdata: $(READY)
	$(BIN)/popstruct simulate cohort --samples 150 --sites 4000 --populations 3 --fst 0.05 --ld-block 5 \
		--missing 0.01 --seed 1 --out testdata/cohort
	rm testdata/cohort.simulate.json

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[formats,cluster,dev]'
	touch $@
