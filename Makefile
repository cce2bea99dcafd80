PYTHON ?= python3
WORKERS ?= 4
COMPOSE ?= docker compose
BIN := .venv/bin
NODE_SERVER := tests/interop/server
NODE_DECODER := tests/sparkplug/decoder
NODE_PEER := benchmarks/peers
PARTNERS := $(patsubst interop/%/pom.xml,build/interop/%/.built,$(wildcard interop/*/pom.xml))
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 \
	--custom-compile-command "make lock" pyproject.toml

.PHONY: help demo setup test interop partners soak lint format lock bench wheel-test compose-test fuzz clean mosquitto

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/.run mosquitto ## Show a simulated PLC's readings arriving through Mosquitto (ARGS="--duration 10s")
	@$(BIN)/opcua2mqtt demo $(ARGS)

setup: .venv/.dev mosquitto $(if $(shell command -v npm),$(NODE_SERVER)/node_modules/.installed $(NODE_DECODER)/node_modules/.installed) ## Install what the tests need
	@$(BIN)/python -m compileall -q service # the tests start it hundreds of times, also where Python may write no bytecode

test: setup ## Run the tests (ARGS="tests/config -x")
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

interop: setup partners ## Run the tests against Eclipse Milo, Eclipse Tahu and HiveMQ (ARGS="-k hivemq")
	$(BIN)/pytest -n $(WORKERS) --dist loadfile interop/tests $(ARGS)

partners: $(PARTNERS) ## Only build the programs that interop runs (needs Java 17 and Maven)

soak: setup ## Count every change through 200 and more random faults (ARGS="--seed 2", ARGS=--history)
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

bench: .venv/.dev mosquitto $(NODE_SERVER)/node_modules/.installed $(NODE_PEER)/node_modules/.installed $(if $(shell command -v mvn),build/interop/milo-1/.built) ## Compare the bridge's speed with two peers' (ARGS=--help)
	@$(BIN)/python -m benchmarks $(ARGS)

wheel-test: .venv/.dev mosquitto ## Build the wheel, install it outside the checkout and run its demo
	scripts/test-wheel

compose-test: .venv/.dev ## Test the image in real containers (COMPOSE=docker-compose for Compose 1.29)
	COMPOSE="$(COMPOSE)" $(BIN)/pytest compose-test $(ARGS)

fuzz: ## Fuzz the decoders with atheris (ARGS="--seconds 300 dictionary")
	PYTHON="$(PYTHON)" fuzz/install
	build/fuzz/venv/bin/python -m fuzz $(ARGS)

clean: ## Remove all that these targets made in the checkout
	rm -rf .venv build dist service/*.egg-info $(NODE_SERVER)/node_modules $(NODE_DECODER)/node_modules $(NODE_PEER)/node_modules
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

# Maven only fetches the libraries. Each version of Milo is compiled with the sources that the versions share.
.PRECIOUS: build/interop/%/.fetched
build/interop/%/.fetched: interop/%/pom.xml
	@command -v mvn >/dev/null || { echo "Java 17 and Maven are needed: install default-jdk-headless and maven" >&2; exit 1; }
	rm -rf $(@D)/lib
	mvn --batch-mode --quiet --strict-checksums --file $< -DoutputDirectory="$(CURDIR)/$(@D)/lib" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

$(filter build/interop/milo-%,$(PARTNERS)): $(wildcard interop/milo/*.java)

.SECONDEXPANSION:
build/interop/%/.built: build/interop/%/.fetched $(wildcard interop/common/*.java) $$(wildcard interop/$$*/*.java)
	rm -rf $(@D)/classes
	javac --release 17 -encoding UTF-8 -proc:none -cp "$(@D)/lib/*" -d $(@D)/classes $(filter %.java,$^)
	@touch $@
