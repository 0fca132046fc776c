PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
RECIPE ?= recipes/demo.toml
OUT ?= build/$(basename $(basename $(notdir $(firstword $(LOG) $(RECIPE)))))
DATA ?= $(LMFORGE_DATA)
TORCH ?= torch==2.13.0
PEERS ?= $(or $(LMFORGE_PEERS),.peers)
RELEASES = $(PEERS)/released/bin/lmforge $(PEERS)/released-spark/bin/lmforge

export LMFORGE_DATA := $(abspath $(DATA))
export LMFORGE_PEERS := $(abspath $(PEERS))

needs = $(if $($(1)),,$(error $(2): give $(1)=...))
needs_data = $(call needs,DATA,this needs the folder of public data (docs/data.md))

.PHONY: lm serve test lint wheel lowest peers bench speech results rules tables submit clean
.DELETE_ON_ERROR:

lm: $(VENV)/.base  ## build RECIPE, or LOG with ARGS, into OUT
	$(BIN)/lmforge build $(or $(LOG),$(RECIPE)) -o $(OUT) $(ARGS)

DEMO = $(filter build/demo,$(OUT))

serve: $(VENV)/.server $(DEMO)  ## serve the demo, or the build in OUT, with ARGS
	$(BIN)/lmforge serve $(OUT) $(if $(DEMO),--documents recipes/demo/synthetic-documents.tsv) $(ARGS)

build/demo: | $(VENV)/.server
	$(BIN)/lmforge build recipes/demo.toml -o $@

# Tests run the command hundreds of times, and some machines forbid Python to keep its bytecode.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q lmforge
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs the wheel afresh, with any further arguments for pip, and uses it outside the checkout.
define try_wheel
trial=$$(mktemp -d) && trap 'rm -rf "$$trial"' EXIT && cd "$$trial" \
  && $(PYTHON) -m venv venv \
  && venv/bin/pip install --quiet --no-compile '$(CURDIR)'/dist/lmforge-*.whl $(1) \
  && PATH="$$trial/venv/bin:$$PATH" '$(CURDIR)/.ci/smoke'
endef

wheel: dist/lmforge.zip  ## try the wheel with the newest versions of its dependencies
	$(call try_wheel)

lowest: dist/lmforge.zip  ## try the wheel with the lowest versions that pyproject.toml allows
	$(BIN)/python .ci/lowest.py > dist/lowest.txt
	$(call try_wheel,--constraint '$(CURDIR)/dist/lowest.txt')

bench: $(VENV)/.dev peers $(PEERS)/venv/bin/wetext $(RELEASES)  ## time ONLY these benchmarks, or all, and update docs/benchmarks.md
	$(needs_data)
	$(BIN)/python -m benchmarks $(DATA) $(PEERS) $(ONLY)

results: $(VENV)/.dev  ## run the experiments on text, and update docs/results.md
	$(needs_data)
	for name in query_logs cantonese_registers translation ngram_methods text_accuracy written_form names hong_kong exports; do $(BIN)/python -m experiments.$$name $(DATA) || exit; done

# Each acoustic model trains on one core, two at a time. An order-only prerequisite is the model
# whose cached features this one needs.
AM = build/acoustic
YUE = partial full brief no-pitch no-perturbation no-syllables initial-final main-vowel
CMN = main-vowel initial-final syllable
clips = $(foreach set,$(2),$(1) $(DATA)/speech/$(set).tsv)
SENTENCES = $(call clips,,yue_stories/train yue_english_mixed/train) \
  $(call clips,--dev,yue_stories/dev yue_english_mixed/dev)
train = OMP_NUM_THREADS=1 $(BIN)/lmforge train-acoustic -o $@

speech: $(VENV)/.audio $(PEERS)/kaldi/bin/arpa2fst  ## train acoustic models, run the experiments on speech, and update docs/results.md
	$(needs_data)
	$(MAKE) --jobs 2 acoustic
	PATH="$$PATH:$(LMFORGE_PEERS)/kaldi/bin" $(BIN)/python -m experiments.speech $(DATA)
	$(BIN)/python -m experiments.correction $(DATA)

head: $(VENV)/.audio  ## train the acoustic model that ships
	$(needs_data)
	$(BIN)/lmforge train-acoustic -o $(AM)/yue $(SENTENCES) $(call clips,,$(SYLLABLES))
	cp $(AM)/yue/acoustic.json $(AM)/yue/head.safetensors lmforge/acoustic/data

.PHONY: head acoustic
acoustic: $(AM)/yue-partial $(CMN:%=$(AM)/cmn-%) $(YUE:%=$(AM)/yue-%)

SYLLABLES = yue_syllables/train
$(AM)/yue-%:
	$(train) $(SENTENCES) $(call clips,,$(SYLLABLES)) $(HOW)
$(patsubst %,$(AM)/yue-%,$(filter-out partial,$(YUE))): | $(AM)/yue-partial
$(AM)/yue-full: private HOW = --phones separate-tone+full
$(AM)/yue-brief: private HOW = --epochs 6
$(AM)/yue-initial-final $(AM)/yue-main-vowel: private HOW = --epochs 6 --phones $*
$(AM)/yue-no-pitch: private HOW = --epochs 6 --no-pitch
$(AM)/yue-no-perturbation: private HOW = --epochs 6 --no-perturb
$(AM)/yue-no-syllables: private HOW = --epochs 6
$(AM)/yue-no-syllables $(AM)/yue-no-perturbation: private SYLLABLES =

$(AM)/cmn-%:
	$(train) $(call clips,,cmn_common_voice/train) $(call clips,--dev,cmn_common_voice/dev) \
	  --locale cmn-CN --phones $* --encoder openai/whisper-base --no-perturb --epochs 6
$(AM)/cmn-initial-final $(AM)/cmn-syllable: | $(AM)/cmn-main-vowel

rules: $(VENV)/.base  ## learn the shipped translation rules again
	$(needs_data)
	$(BIN)/lmforge learn-rules $(DATA)/parallel/dictionary_train.tsv -o rules/cantonese.rules

tables: $(VENV)/.tables  ## learn every shipped table again; later ones rest on earlier ones
	$(needs_data)
	for table in script person_names homophones domains word_lists word_classes number_cues readings; do $(BIN)/python -m tools.tables.$$table $(DATA) || exit; done
	$(BIN)/python -m tools.tables.letter_to_sound
	$(MAKE) rules
	$(BIN)/python -m tools.tables.correction $(DATA)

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
	  jobs/$(JOB).py '$(RECIPE)' $(if $(filter build,$(JOB)),-o '$(OUT)') $(if $(WORK),--work '$(WORK)') $(ARGS)

dist/lmforge.zip: pyproject.toml NOTICE $(shell find lmforge grammars rules -type f -not -name '*.pyc' -not -name '*.nb?') | $(BIN)/python
	rm -rf dist/lmforge-*.whl build/lib
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	cp dist/lmforge-*.whl $@

dist/libraries.zip: $(VENV)/.spark
	rm -rf dist/libraries $@
	$(BIN)/pip freeze --exclude-editable > $(VENV)/versions.txt
	$(BIN)/pip install --quiet --no-compile --target dist/libraries -c $(VENV)/versions.txt . pandas
	cd dist/libraries && rm -r lmforge* && $(abspath $(BIN))/python -m zipfile --create ../libraries.zip *
	rm -r dist/libraries

# The tools that tests and benchmarks compare with, and an S3 server. They need micromamba, CMake and Boost.
peers: $(PEERS)/opengrm/bin/ngrammake $(PEERS)/kaldi/bin/arpa2fst $(PEERS)/kenlm/bin/lmplz $(PEERS)/seaweedfs/bin/weed

CONDA = micromamba create --quiet --yes --channel conda-forge --prefix

$(PEERS)/opengrm/bin/ngrammake:
	$(CONDA) $(LMFORGE_PEERS)/opengrm ngram

$(PEERS)/kaldi/bin/arpa2fst:
	$(CONDA) $(LMFORGE_PEERS)/kaldi 'kaldi=*=cpu*'

$(PEERS)/seaweedfs/bin/weed:
	$(CONDA) $(LMFORGE_PEERS)/seaweedfs seaweedfs

$(PEERS)/kenlm/bin/lmplz: | $(BIN)/python
	$(BIN)/pip download --quiet --no-deps --no-binary kenlm --dest $(PEERS)/kenlm kenlm==0.3.0
	cd $(PEERS)/kenlm && tar --extract --file kenlm-0.3.0.tar.gz
	cd $(PEERS)/kenlm && CXXFLAGS=-w cmake -DCMAKE_BUILD_TYPE=Release kenlm-0.3.0 > build.log
	cd $(PEERS)/kenlm && cmake --build . --parallel 2 --target query build_binary lmplz >> build.log

$(PEERS)/venv/bin/wetext:
	$(PYTHON) -m venv $(PEERS)/venv
	$(PEERS)/venv/bin/pip install --quiet wetext canto-hk-g2p

# Version 0.1.0, twice: with the extra `spark` it would load pandas, and start later.
$(RELEASES): $(PEERS)/%/bin/lmforge:
	$(PYTHON) -m venv $(PEERS)/$*
	$(PEERS)/$*/bin/pip install --quiet 'lmforge$(if $(findstring spark,$*),[spark]) @ git+file://localhost$(CURDIR)@4ec94c9'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: EXTRAS =
$(VENV)/.spark: EXTRAS = [spark]
$(VENV)/.audio: EXTRAS = [audio]
$(VENV)/.server: EXTRAS = [audio,server]
$(VENV)/.dev: EXTRAS = [spark,audio,server,dev]
$(VENV)/.tables: EXTRAS = [dev,tables]
$(VENV)/.base $(VENV)/.spark $(VENV)/.audio $(VENV)/.server $(VENV)/.dev $(VENV)/.tables: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.$(EXTRAS)' $(if $(findstring audio,$(EXTRAS)),$(TORCH))
	touch $@

clean:
	rm -rf dist *.egg-info build/lib build/bdist.*
