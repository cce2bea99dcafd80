PYTHON ?= python3
WORKERS ?= 4
COMPOSE ?= docker compose
BIN := .venv/bin
NODE_SERVER := tests/interop/server
NODE_PEER := benchmarks/peers
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 \
	--custom-compile-command "make lock" pyproject.toml

.PHONY: help demo setup test soak lint format lock bench wheel-test compose-test fuzz clean mosquitto

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/.run mosquitto ## Show a simulated PLC's readings arriving through Mosquitto (ARGS="--duration 10s")
	@$(BIN)/opcua2mqtt demo $(ARGS)

setup: .venv/.dev mosquitto $(if $(shell command -v npm),$(NODE_SERVER)/node_modules/.installed) ## Install what the tests need

test: setup ## Run the tests (ARGS="tests/config -x")
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

soak: setup ## Count every change through 200 and more random faults (ARGS="--seed 2")
	$(BIN)/python -m tests.faults.soak $(ARGS)

lint: .venv/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev ## Format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

lock: | .venv/.dev ## Bring the lock files in line with pyproject.toml (ARGS=--upgrade)
	$(LOCK) $(ARGS) -o requirements.lock
	$(LOCK) $(ARGS) --extra dev --constraint requirements.lock -o requirements-dev.lock

bench: .venv/.dev mosquitto $(NODE_SERVER)/node_modules/.installed $(NODE_PEER)/node_modules/.installed ## Compare the bridge's speed with two peers' (ARGS=--help)
	@$(BIN)/python -m benchmarks $(ARGS)

wheel-test: .venv/.dev mosquitto ## Build the wheel, install it outside the checkout and run its demo
	scripts/test-wheel

compose-test: .venv/.dev ## Test the image in real containers (COMPOSE=docker-compose for Compose 1.29)
	COMPOSE="$(COMPOSE)" $(BIN)/pytest compose-test $(ARGS)

fuzz: ## Fuzz the decoders with atheris (ARGS="--seconds 300 dictionary")
	PYTHON="$(PYTHON)" fuzz/install
	build/fuzz/venv/bin/python -m fuzz $(ARGS)

clean: ## Remove all that these targets made in the checkout
	rm -rf .venv build dist service/*.egg-info $(NODE_SERVER)/node_modules $(NODE_PEER)/node_modules
	rm -rf .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

mosquitto:
	@scripts/install-mosquitto

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.13 ...")'
	$(PYTHON) -m venv .venv

.venv/.run: requirements.lock pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements.lock
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@

.venv/.dev: requirements-dev.lock | .venv/.run
	$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements-dev.lock
	@touch $@

%/node_modules/.installed: %/package-lock.json
	cd $* && npm ci
	@touch $@
