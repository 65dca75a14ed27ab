PYTHON ?= python3.11
LOCK := pipeline/re2_pipeline/environment/requirements.lock
DATA ?= $(or $(RE2_TEST_DATA),../shared)/data
CORPUS ?= $(DATA)/corpus
BENCH = --data "$(DATA)" $(if $(AGAINST),--against "$(AGAINST)")
BIN := .venv/bin
ENGINE := re2_keras/engine/_native.abi3.so
# It shows that the engine has been built with warnings as errors.
STRICT := .venv/.built-strictly

.PHONY: setup demo lint lint-types lint-style lint-engine bytecode test test-suite test-quick
.PHONY: acceptance bench bench-quick results pretrain lock

setup: $(ENGINE)

$(ENGINE): .venv/.installed $(wildcard re2_keras/engine/native/*)
	rm -f $@
	$(BIN)/python setup.py --quiet build_ext --inplace --force
	$(if $(RE2_STRICT_BUILD),touch $(STRICT))

# .bootstrap holds only the installers; .toolchain appears where glibc is too old for TFX.
.bootstrap/.installed: $(LOCK)
	$(PYTHON) -m venv .bootstrap
	.bootstrap/bin/pip install --quiet --disable-pip-version-check -c $(LOCK) uv py-rattler
	touch $@

.venv/.installed: .bootstrap/.installed pyproject.toml setup.py
	RE2_WITHOUT_ENGINE=1 PYTHONPATH=.:pipeline .bootstrap/bin/python -m re2_pipeline.environment.venv \
		.venv .toolchain --editable '.[pipeline,serving,onnx,distill,dev]'
	touch $@

demo: setup
	$(BIN)/python examples/demo.py runs/demo

lint: setup
	$(MAKE) --no-print-directory --jobs 2 lint-types lint-style lint-engine

lint-types:
	$(BIN)/mypy

lint-style: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo

lint-engine: $(STRICT)

$(STRICT): setup.py $(wildcard re2_keras/engine/native/*)
	RE2_STRICT_BUILD=1 $(BIN)/python setup.py --quiet build_ext --force --build-lib build/strict
	touch $@

# Or, under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile our code anew.
bytecode: setup
	$(BIN)/python -m compileall -q re2_keras pipeline serving

# mypy keeps one core busy for most of a minute, so the tests start beside it.
test: export RE2_STRICT_BUILD := 1
test: bytecode lint-style
	$(MAKE) --no-print-directory --jobs 3 lint-types lint-engine test-suite

test-suite:
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m 'not acceptance'

# These import TFX, which would hold up each worker even if none of them ran, or start processes.
NOT_QUICK := acceptance e2e pipeline released cli/test_mistakes.py

test-quick: bytecode
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow and not acceptance' \
		$(addprefix --ignore tests/,$(NOT_QUICK))

acceptance: setup
	$(BIN)/pytest -s -m acceptance

bench: setup
	$(BIN)/python -m benchmarks.speed $(BENCH)
	$(BIN)/python -m benchmarks.search.speed --data "$(DATA)"
	$(BIN)/python -m benchmarks.load $(BENCH)

bench-quick: setup
	$(BIN)/python -m benchmarks.speed $(BENCH) --quick
	$(BIN)/python -m benchmarks.load $(BENCH) --presets fast --seconds 2

results: setup
	$(BIN)/python -m benchmarks.passages "$(DATA)" $(PASSAGES)
	$(BIN)/python -m benchmarks.results "$(DATA)" $(ONLY)

pretrain: setup
	$(BIN)/python -m pretraining "$(CORPUS)" $(WITH)

lock: .bootstrap/.installed
	.bootstrap/bin/uv pip compile --quiet pyproject.toml --all-extras --no-header --no-annotate \
		--python-version 3.11 --python-platform x86_64-manylinux_2_39 -o $(LOCK)
