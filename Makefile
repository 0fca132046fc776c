PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
RECIPE ?= recipes/demo.toml
OUT ?= build/$(basename $(basename $(notdir $(firstword $(LOG) $(RECIPE)))))
DATA ?= $(LMFORGE_DATA)
PEERS ?= $(LMFORGE_PEERS)

export LMFORGE_DATA := $(abspath $(DATA))
export LMFORGE_PEERS := $(abspath $(PEERS))

needs = $(if $($(1)),,$(error $(2): give $(1)=...))
needs_data = $(call needs,DATA,this needs the folder of public data (docs/data.md))

.PHONY: lm test lint bench rules tables submit clean
.DELETE_ON_ERROR:

lm: $(VENV)/.base  ## build RECIPE, or LOG with ARGS, into OUT
	$(BIN)/lmforge build $(or $(LOG),$(RECIPE)) -o $(OUT) $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev  ## time ONLY these benchmarks, or all, and update docs/benchmarks.md
	$(needs_data)$(call needs,PEERS,this needs the rival tools (docs/benchmarks.md))
	$(BIN)/python -m benchmarks $(DATA) $(PEERS) $(ONLY)

rules: $(VENV)/.base  ## learn the shipped translation rules again
	$(needs_data)
	$(BIN)/lmforge learn-rules $(DATA)/parallel/dictionary_train.tsv -o rules/yue.rules

# Executors get lmforge and its libraries as archives, which Spark unpacks. Zipped imports would
# leave Numba nowhere to keep its kernels. With LIBRARIES= they use their own Python's libraries.
JOB ?= build
EXECUTOR_PYTHON ?= python3
LIBRARIES ?= dist/libraries.zip

submit: $(VENV)/.spark dist/lmforge.zip $(LIBRARIES)  ## run jobs/JOB.py on MASTER, with stages in WORK
	$(call needs,MASTER,this needs a Spark master)
	PATH="$(abspath $(BIN)):$$PATH" spark-submit --master '$(MASTER)' \
	  --archives 'dist/lmforge.zip#lmforge-bundle$(LIBRARIES:%=,%#lmforge-libraries)' \
	  --conf spark.executorEnv.PYTHONPATH=lmforge-bundle:lmforge-libraries \
	  --conf spark.executorEnv.LMFORGE_CACHE=lmforge-cache \
	  --conf spark.pyspark.driver.python=$(abspath $(BIN))/python \
	  --conf spark.pyspark.python=$(EXECUTOR_PYTHON) \
	  --conf spark.log.level=WARN --driver-memory 3g $(SPARK_ARGS) \
	  jobs/$(JOB).py $(RECIPE) $(if $(filter build,$(JOB)),-o $(OUT)) $(WORK:%=--work %) $(ARGS)

dist/lmforge.zip: $(VENV)/.spark $(shell find lmforge grammars rules -type f -not -name '*.pyc' -not -name '*.nb?')
	rm -rf dist/lmforge-*.whl build/lib
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/lmforge-*.whl $@

dist/libraries.zip: $(VENV)/.spark
	rm -rf dist/libraries $@
	$(BIN)/pip freeze --exclude-editable > $(VENV)/versions.txt
	$(BIN)/pip install --quiet --no-compile --target dist/libraries -c $(VENV)/versions.txt . pandas
	cd dist/libraries && rm -r lmforge* && $(abspath $(BIN))/python -m zipfile --create ../libraries.zip *
	rm -r dist/libraries

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: EXTRAS =
$(VENV)/.spark: EXTRAS = [spark]
$(VENV)/.dev: EXTRAS = [spark,dev]
$(VENV)/.base $(VENV)/.spark $(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)'
	touch $@

clean:
	rm -rf dist *.egg-info build/lib build/bdist.*
