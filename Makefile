# To try another Python: make test PYTHON=python3.13 VENV=.venv-3.13
PYTHON ?= python3
VENV ?= .venv
# More workers than a small machine has cores, since the providers spend much of their time waiting.
WORKERS ?= 4
TEST_ARGS ?=
# Set it to test with every shipped price cut by 2%, and Python's date two years on.
IN_TWO_YEARS ?=

BIN := $(abspath $(VENV))/bin
WITH_VENV := PATH="$(BIN):$$PATH"
PYTEST := $(if $(IN_TWO_YEARS),scripts/in-two-years.sh "$(VENV)") \
	$(VENV)/bin/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

# Without bytecode, each run of the engine would compile the providers' SDKs anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install dev tools test test-all test-boot soak soak-cases lint site bench generate

## Bring one spec up on three stand-in clouds, show what runs, and take it down.
demo: install
	@$(WITH_VENV) scripts/demo.sh

## Install vmfit, the three clouds' SDKs and the Pulumi engine.
install: $(VENV)/installed-all
	@scripts/install-engine.sh "$(VENV)"

## Install what `make test` needs, too.
dev: install $(VENV)/installed-dev

## Install OpenTofu, Terraform, their providers and the linters of scripts (2 GB).
tools: dev
	@scripts/install-test-tools.sh "$(VENV)"

## The quick tests, with the main job on the real Pulumi engine.
test: dev
	$(PYTEST) -m "not long and not terraform" $(TEST_ARGS)

## Every test: those above, the long lives and the real Terraform providers.
test-all: tools
	$(PYTEST) $(TEST_ARGS)

## The boot script in a real guest, on each cloud's devices. tests/README.md says what it needs.
test-boot: dev
	@scripts/build-guest.sh
	$(VENV)/bin/pytest tests/boot/on_*.py $(TEST_ARGS)

## 10,000 random stories of two users on a fake engine, and 25 of them on each real one.
soak: tools
	$(VENV)/bin/pytest -n $(WORKERS) --dist loadgroup tests/soak/whole.py $(TEST_ARGS)

## The long stories, and the tests that CI runs on one cloud, engine or range of seeds, on all.
soak-cases: tools
	EVERY_CASE=1 $(PYTEST) $$(grep -rlE 'EVERY_CASE|mark.soak' tests --include='test_*.py') $(TEST_ARGS)

lint: tools site
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/lint-imports
	$(VENV)/bin/shellcheck scripts/*.sh tests/boot/files/usr/local/bin/* .ci/run
	$(VENV)/bin/pyright --pythonpath $(VENV)/bin/python

## Build the manual as a site, in build/site. A broken link or anchor fails it.
site: dev
	$(VENV)/bin/mkdocs build

## Write the files that are made from the models.
generate: dev
	$(VENV)/bin/python -m scripts.generate

## Take the figures of docs/reference/performance.md, on an idle machine.
bench: tools
	$(WITH_VENV) "$(BIN)/python" benchmarks/run.py $(BENCH_ARGS)

$(VENV)/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"error: vmfit needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet uv

$(VENV)/installed-all $(VENV)/installed-dev: $(VENV)/installed-%: pyproject.toml | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --quiet --python $(VENV)/bin/python --editable ".[$*]"
	@touch $@
