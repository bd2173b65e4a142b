PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
BIN := $(abspath $(VENV))/bin
LOWEST := $(abspath $(VENV))-lowest
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

# Where a container forbids bytecode files, every process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint types kernels bounds lowest

# An earlier demo's results are kept.
DEMO := out/demo$(if $(wildcard out/demo/report.html),-$(shell date +%Y%m%d-%H%M%S))

demo: $(VENV)/.installed
	$(BIN)/beamtwin run street -o $(DEMO)

# Installs and checks run side by side, and then the tests. Each job has one core, so libraries get one thread.
test: export OMP_NUM_THREADS := 1
test: | $(VENV)/bin/pip
	$(MAKE) --jobs $(JOBS) $(VENV)/.installed-dev $(VENV)-deepmimo/.installed $(VENV)-tensorflow/.installed \
		$(VENV)-lowest/.installed bounds lint lowest kernels
	BEAMTWIN_DEEPMIMO_PYTHON=$(abspath $(VENV))-deepmimo/bin/python \
	BEAMTWIN_TENSORFLOW_PYTHON=$(abspath $(VENV))-tensorflow/bin/python \
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadfile --durations 15

lint: $(VENV)/.installed-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and import-linter need the package laid out as it installs.
types: $(VENV)/.installed-dev
	tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && \
	cp -r src/beamtwin pyproject.toml "$$tree" && cp -r scenes sim learning analysis "$$tree/beamtwin" && \
	cd "$$tree" && $(BIN)/lint-imports --no-cache && $(BIN)/mypy --cache-dir "$(CURDIR)/.mypy_cache" -p beamtwin

SMALL := --set camera.width_px=320 --set camera.height_px=180 --set traffic.frame_rate_hz=4

# Compiles the kernels once, so that the tests' processes don't each do it.
kernels: $(VENV)/.installed-dev
	out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && $(BIN)/beamtwin simulate street --frames 10 $(SMALL) -o "$$out"

# The kernels' tests, with an index out of range raising IndexError.
KERNEL_TESTS := tests/sim/radio tests/sim/camera tests/sim/link/test_channel.py tests/sim/link/test_peaks.py \
	tests/scenes/bodies tests/scenes/traffic/test_traffic.py tests/analysis/test_previews.py tests/sim/radar \
	tests/learning/policies/test_filter.py

bounds: $(VENV)/.installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --quiet $(KERNEL_TESTS)

# The main job and the file readers' tests, on the lowest versions that pyproject.toml allows. Old libraries warn
# about each other. The main environment comes first, as two installs of this folder must not run at once.
READER_TESTS := tests/scenes/test_scenario.py tests/project/test_released_formats.py tests/common/tables/test_tables.py \
	tests/sim/link/test_codebook_files.py tests/scenes/streets/test_maps.py

lowest: export NUMBA_CACHE_DIR := $(LOWEST)/kernels
lowest: $(VENV)-lowest/.installed $(VENV)/.installed-dev
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --no-deps --editable .
	out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && \
	$(LOWEST)/bin/beamtwin run street --frames 240 $(SMALL) -o "$$out"
	$(LOWEST)/bin/pytest --quiet -W ignore $(READER_TESTS)

# The dry run shows that the extras' lowest versions fit too. uv reads only metadata for that, where pip downloads all.
$(VENV)-lowest/.installed: pyproject.toml .ci/lowest.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(PYTHON) .ci/lowest.py > $(LOWEST)/required.txt
	$(PYTHON) .ci/lowest.py --extras > $(LOWEST)/with-extras.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/with-extras.txt --dry-run
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/required.txt pytest hypothesis
	touch $@

# Two consumers of our exports are tested in environments of their own, since they pin NumPy or clash with torch.
CONSUMER_deepmimo := deepmimo==4.0.5
CONSUMER_tensorflow := $(if $(filter x86_64,$(shell uname -m)),tensorflow-cpu,tensorflow)

$(VENV)-%/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile $(CONSUMER_$*)
	touch $@

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PIP) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(PIP) --editable '.[dev]'
	touch $@ $(VENV)/.installed
