PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile
SPARK_4_0_VENV := build/spark-4.0

# Without cached bytecode, every process would compile pandas and matplotlib again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo lint test test-unit test-integration test-spark test-spark-4.0 dist \
  bench bench-scale

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/with-%: .venv/installed
	$(INSTALL) --editable ".[$*]"
	touch $@

demo: install
	$(BIN)/notegram run conf/studies/demo.toml --out results/demo --master 'local[*]'

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/with-dev
	$(MAKE) --jobs 2 test-unit lint
	$(MAKE) --jobs 2 --output-sync test-integration test-spark

test-unit: .venv/with-dev
	$(BIN)/pytest tests/unit lib

test-integration: .venv/with-dev
	$(BIN)/pytest tests/integration

test-spark: .venv/with-dev
	$(BIN)/pytest tests/spark tests/cluster

$(SPARK_4_0_VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --editable ".[dev]" "pyspark==4.0.*"
	touch $@

test-spark-4.0: $(SPARK_4_0_VENV)/installed
	$(SPARK_4_0_VENV)/bin/pytest tests/spark tests/cluster

dist: .venv/installed
	rm -rf dist/libs
	$(BIN)/python tools/pack_environment.py dist/libs
	tar --create --use-compress-program 'gzip -1' --file dist/partial.tar.gz --directory dist/libs .
	mv dist/partial.tar.gz dist/notegram-libs.tar.gz

bench: .venv/with-dev .venv/with-bench
	$(BIN)/python -m bench $(ONLY)

bench-scale: .venv/with-dev .venv/with-bench
	$(BIN)/python -m bench.scale $(ARGS)
