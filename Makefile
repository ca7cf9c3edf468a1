SHELL := bash
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable
SCTP_TESTS := tests/riclab/real_e2/test_over_sctp.py
# Without user-mode Linux they run on this machine's own kernel, and skip if that has no SCTP.
WITH_SCTP := $(if $(shell command -v linux.uml),.ci/with-sctp)

.PHONY: install demo test test-live test-sctp test-newest lint docs reference schemas lock clean

install: $(VENV)/.installed

# The ZeroMQ check runs beside the comparison, and its output waits in the pipe.
demo: $(VENV)/.installed
	set -o pipefail; $(BIN)/python examples/same_kpis_over_zmq.py | { $(BIN)/riclab compare --out demo </dev/null && cat; }
	@echo "Open $(CURDIR)/demo/report.html"

# Tests of the live platform start up to ten processes that keep real time, so they and those over SCTP come last.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/riclab/live --ignore $(SCTP_TESTS)
	$(MAKE) --jobs 2 --output-sync test-live test-sctp

test-live: $(VENV)/.installed-dev
	$(BIN)/pytest tests/riclab/live

# A guest starts processes slowly, so it is spared compiling the source and loading pytest's other plugins.
test-sctp: $(VENV)/.installed-dev
	$(BIN)/python -m compileall -q a1 apps e2sim ric schemas tools
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(WITH_SCTP) $(BIN)/pytest --disable-plugin-autoload -p timeout $(SCTP_TESTS)

# Lockstep rests on asyncio's internals, so its tests also run on the newest Python, with riclab installed as users do.
test-newest:
	$(NEWEST_PYTHON) -m venv --clear build/newest
	build/newest/bin/pip install --quiet --no-compile . hypothesis pytest pytest-timeout
	build/newest/bin/pytest tests/ric/transport/test_idle_loop.py tests/ric/sdk tests/riclab/test_guarantees.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The site has the layout of the repository, so that the same links work in both.
docs: $(VENV)/.installed-dev
	rm -rf build/pages
	mkdir -p build/pages
	cp -r README.md CHANGELOG.md CONTRIBUTING.md CITATION.cff LICENSE docs examples build/pages
	$(BIN)/python -m mkdocs build --strict
	@echo "Open $(CURDIR)/build/manual/index.html"

reference: $(VENV)/.installed
	$(BIN)/python tools/write_reference.py docs/reference

schemas: $(VENV)/.installed
	$(BIN)/python -m ric_schemas.export schemas

lock: $(VENV)/.installed-dev
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

clean:
	find . -name __pycache__ -not -path './$(VENV)/*' -prune -exec rm -r {} +

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.installed
