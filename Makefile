# A thin front to the CMake presets. README.md says what each target is for.

# Where the LibTorch wheel and the Python tools go: outside the checkout, shared by all of them.
FAIRTRAIN_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fairtrain
VENV := $(FAIRTRAIN_CACHE)/venv
# An active conda environment that has LibTorch is taken to be environment.yml's, with all else too.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/lib/libtorch_cpu.so),$(wildcard $(CONDA_PREFIX)/lib/pkgconfig/soxr.pc)),)
  LIBTORCH ?= $(CONDA_PREFIX)
  APT ?= no
endif
SETUP := APT="$(APT)" LIBTORCH="$(LIBTORCH)" KENLM="$(KENLM)" CUDNN_FRONTEND="$(CUDNN_FRONTEND)" \
  LILCOM="$(LILCOM)" FFMPEG="$(FFMPEG)" ARROW="$(ARROW)" tools/setup.sh "$(VENV)"
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PREFIX ?= $(HOME)/.local
# The wheel serves this Python's minor version.
PYTHON ?= $(VENV)/bin/python

.PHONY: programs everything configure checkers install package wheel wheel-inputs demo test \
  test-gpu count-launches test-speech test-text bench lint format clean

programs: configure
	cmake --build --preset programs -j $(JOBS)

# The programs, and those of the tests.
everything: configure
	cmake --build --preset default -j $(JOBS)

# What `test` and `lint` would install.
checkers:
	@$(SETUP) test
	@$(SETUP) wheel
	@$(SETUP) lint

configure:
	@$(SETUP) build
	cmake --preset default --log-level=WARNING $(CMAKE_FLAGS) \
	  -DCUDNN_FRONTEND="$(or $(CUDNN_FRONTEND),$(VENV)/src/cudnn-frontend/include)" \
	  -DFAIRTRAIN_FFMPEG=$(if $(filter no,$(FFMPEG)),OFF,ON) \
	  -DARROW="$(filter-out no,$(or $(ARROW),$(VENV)/src/arrow/pyarrow))" \
	  -DKENLM="$(or $(KENLM),$(VENV)/src/kenlm)" \
	  -DLILCOM="$(or $(LILCOM),$(VENV)/src/lilcom)" \
	  -DLIBTORCH="$(or $(LIBTORCH),$$(echo "$(VENV)"/lib/python*/site-packages/torch))"

install: programs
	cmake --install build --prefix "$(PREFIX:~/%=$(HOME)/%)" --strip

# Nearly all of it is LibTorch, which harder compression would shrink little.
package: programs
	name=fairtrain-$$(build/bin/fairtrain-config --version | cut -d ' ' -f 2)-linux-$$(uname -m) && \
	  rm -rf build/package && cmake --install build --prefix "build/package/$$name" --strip && \
	  tar --create --use-compress-program 'gzip -1' --file "build/$$name.tar.gz" -C build/package "$$name" && \
	  rm -rf build/package && echo "Wrote build/$$name.tar.gz"

# LibTorch and its OpenMP come from the torch wheel; auditwheel copies every other library in.
wheel:
	@$(SETUP) wheel
	rm -rf build/unrepaired build/fairtrain-*.whl
	"$(PYTHON)" -m pip wheel --no-deps --wheel-dir build/unrepaired .
	PATH="$(VENV)/bin:$$PATH" auditwheel repair --wheel-dir build --exclude 'libtorch*' \
	  --exclude 'libc10*' --exclude libgomp.so.1 build/unrepaired/*.whl
	rm -rf build/unrepaired

# What python/CMakeLists.txt packs. pip's build calls this.
wheel-inputs: programs
	@$(SETUP) wheel

demo: programs
	rm -rf outputs/demo
	build/bin/fairtrain-train --config-dir configs/finetune --config-name demo hydra.run.dir=outputs/demo
	@printf '\nWhat was said in the held-out files:\n'; cat sample/test.wrd; printf '\nWhat the model hears:\n'
	@build/bin/fairtrain-transcribe outputs/demo/checkpoints/checkpoint_best.pt sample/audio/test/*.flac
	@build/bin/fairtrain-eval outputs/demo/checkpoints/checkpoint_best.pt --data sample --subset test

test: everything
	@$(SETUP) test
	$(MAKE) wheel
	ctest --preset default -j $(JOBS)
	"$(VENV)/bin/python" -m pytest -m "not speech and not text" --numprocesses 2 --dist loadfile

test-gpu: everything
	@$(SETUP) test
	"$(VENV)/bin/python" -m pytest --gpu tests/programs/gpu

count-launches: configure
	cmake --build --preset default -j $(JOBS) --target stand_in_test
	build/tests/stand_in_test --count $(or $(WORKLOAD),base)

test-speech: programs
	@$(SETUP) test
	OMP_NUM_THREADS=$(JOBS) "$(VENV)/bin/python" -m pytest -m speech -s

test-text: programs
	@$(SETUP) test
	OMP_NUM_THREADS=$(JOBS) "$(VENV)/bin/python" -m pytest -m text -s

bench: programs
	@$(SETUP) test
	"$(VENV)/bin/python" tools/bench/run.py $(BENCH_FLAGS)

lint: configure
	@$(SETUP) lint
	PATH="$(VENV)/bin:$$PATH" python tools/lint.py --cache "$(FAIRTRAIN_CACHE)/lint" --jobs $(JOBS)

format:
	@$(SETUP) lint
	PATH="$(VENV)/bin:$$PATH" python tools/lint.py --format

clean:
	rm -rf build
