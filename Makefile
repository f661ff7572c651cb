# Needs Python 3.11 or later and nothing else: every target installs what it uses, without root.

PYTHON ?= python3
VENV ?= .venv
JOBS ?= 3
TESTS ?=
ARGS ?=

# The commit of the latest release.
RELEASE := e7df2b2

BIN := $(VENV)/bin
READY := $(VENV)/.ready
REQUIREMENTS := --constraint constraints.txt --editable '.[dev]'
BENCH_REQUIREMENTS := --constraint constraints.txt --editable '.[bench]'
PYTEST := $(BIN)/pytest -n $(JOBS) --dist loadfile --no-loadscope-reorder

# The tests start hundreds of processes, and each would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help setup run test test-slow test-sinks test-node test-alerts breaking bench chaos lint format proto docs pictures constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

setup: $(READY) ## Create the virtual environment

# uv is quicker, but only pip reads pip's configuration, which may name the one index in reach.
$(READY): pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode $(REQUIREMENTS) \
		|| $(BIN)/python -m pip install --quiet $(REQUIREMENTS)
	@touch $@

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

# Debian's Python comes without ensurepip, and may have no pip at all.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "error: Oarlock needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv --without-pip $(VENV)
	@$(BIN)/python -m ensurepip --default-pip >/dev/null 2>&1 \
		|| $(PYTHON) -m pip --python $(BIN)/python install --quiet pip 2>/dev/null \
		|| { $(BIN)/python -c 'import sys, urllib.request as r; r.urlretrieve(*sys.argv[1:])' \
			https://bootstrap.pypa.io/pip/pip.pyz $(VENV)/pip.pyz \
			&& $(BIN)/python $(VENV)/pip.pyz install --quiet pip; } \
		|| { echo "error: $(PYTHON) has no pip, and none could be fetched" >&2; exit 1; }

run: $(READY) ## Start the sandbox with its examples; ARGS go to `oarlock up`
	@exec $(BIN)/oarlock up $(ARGS)

test: $(READY) ## Run the tests; TESTS narrows them, JOBS=0 runs them in one process
	$(PYTEST) -m "not slow" $(ARGS) $(TESTS)

test-slow: $(READY) ## Run the long tests
	$(PYTEST) -m slow $(ARGS) $(TESTS)

test-sinks: $(READY) ## Deliver the observer's records to a real OpenSearch
	$(BIN)/pytest $(ARGS) tests/sinks

test-node: $(READY) ## Install the chart on a real kubelet, and test it there; needs root
	$(BIN)/python -m tests.node $(BIN)/pytest --timeout 1800 $(ARGS) $(or $(TESTS),tests/node)

test-alerts: ## Test the alert rules; needs promtool
	promtool test rules tests/unit/deploy/alerts_test.yaml

breaking: $(READY) ## Compare the protos with those of the latest release
	@set -e; released=$$(mktemp -d); trap 'rm -r "$$released"' EXIT; \
		git archive --output "$$released/proto.tar" $(RELEASE):proto; \
		buf=$$($(BIN)/python -m oarlock.sandbox.tools buf); \
		"$$buf" breaking proto --against "$$released/proto.tar"

chaos: $(READY) ## Run seeded workloads under random faults; ARGS="--seed 7" repeats a run
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/.bench ## Measure beside the baselines, and refresh docs/reference/performance.md; see ARGS=--help
	$(BIN)/python -m tests.bench $(or $(ARGS),--publish)

$(VENV)/.bench: $(READY)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode $(BENCH_REQUIREMENTS) \
		|| $(BIN)/python -m pip install --quiet $(BENCH_REQUIREMENTS)
	@touch $@

lint: $(READY) ## Check style, types, layers, the protos, and what is generated
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	buf=$$($(BIN)/python -m oarlock.sandbox.tools buf) && "$$buf" lint proto
	$(BIN)/python tools/stubs.py --check
	$(BIN)/python tools/references.py --check

format: $(READY) ## Format the code, and mend what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: $(READY) ## Generate the stubs from the protos
	$(BIN)/python tools/stubs.py

docs: $(READY) ## Generate the references, and the chart's schema and dashboard
	$(BIN)/python tools/references.py

pictures: $(READY) ## Take the manual's pictures; ARGS="--all DIR" takes every page, for review
	$(BIN)/python -m tests.pictures $(ARGS)

constraints: $(READY) ## Pin the dependencies of pyproject.toml; ARGS=--upgrade moves every pin
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --universal --python-version 3.11 \
		--all-extras --output-file constraints.txt $(ARGS) pyproject.toml
