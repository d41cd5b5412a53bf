# Each target sets up .venv first. It needs only Python 3.11 or later.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
VENV_PYTHON := .venv/Scripts/python
else
PYTHON ?= python3
VENV_PYTHON := .venv/bin/python
endif

.PHONY: app demo test lint benchmarks

app: .venv/run.installed
	$(VENV_PYTHON) -m isobole app

demo: .venv/run.installed
	$(VENV_PYTHON) -m isobole demo -o demo

test: .venv/dev.installed
	$(VENV_PYTHON) -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/dev.installed
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m mypy
	$(dir $(VENV_PYTHON))lint-imports

benchmarks: .venv/dev.installed
	$(VENV_PYTHON) benchmarks/run.py $(SUITES)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(VENV_PYTHON) -m pip install --quiet -c constraints.txt -e "$(if $(filter dev,$*),.[dev],.)"
	echo installed > $@
