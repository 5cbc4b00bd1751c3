# Every target sets up what it needs, in .venv and build/. `make help` lists them.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet
export PATH := $(BIN):$(PATH)

SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake cpp/bindings cpp/include cpp/src python \
	-type f -not -path '*/__pycache__/*')
CPP_FILES := $(shell find bench cpp -name '*.[ch]pp')
DIGESTS := $(CURDIR)/tests/fixtures/format1/digests.tsv
EXTRAS := cli,dask,faiss,report,sklearn

.PHONY: help demo test lint format docs bench wheel cpp-test sanitize races from-wheel consumers emulated \
	cross newest oldest free-threaded newer-compiler portability fuzz
.NOTPARALLEL:

help:
	@grep -E '^[a-z-]+:.*## ' Makefile | sed 's/:.*## /\t/' | expand -t 14

# Python

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	$(PIP) --group build
	@touch $@

.venv/group-%: .venv/ready
	$(PIP) --group $*
	@touch $@

# Without build isolation, a change recompiles only what it touches.
INSTALL := $(PIP) --no-build-isolation -Cbuild-dir=build/python

.venv/package: .venv/ready $(SOURCES)
	@echo "Compiling jlsketch; the first time takes a minute or two."
	$(INSTALL) .
	@touch $@

.venv/extras: .venv/ready | .venv/package
	$(INSTALL) ".[$(EXTRAS)]" --group test
	@touch $@

demo: .venv/package .venv/group-demo ## Project real data beside scikit-learn, search it, and audit the result
	$(BIN)/python examples/demo.py

# One process a core, so BLAS gets one thread: more would spin against each other.
pytest = OPENBLAS_NUM_THREADS=1 $(1) -m pytest -n auto --dist worksteal

test: .venv/package .venv/extras ## Run the Python tests; those on tensors need `make .venv/group-torch`
	$(call pytest,$(BIN)/python)

bench: .venv/package .venv/extras .venv/group-bench .venv/group-torch ## Measure SECTIONS (or all) into bench/results.md and the manual
	$(BIN)/python -m bench --write $(SECTIONS)

lint: .venv/package .venv/extras .venv/group-lint .venv/group-torch ## Run ruff, mypy, import-linter and the clang tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(CONFIGURE) build/lint -DJLSKETCH_PYTHON=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
		-DPython_EXECUTABLE=$(BIN)/python -Dpybind11_DIR=$$($(BIN)/pybind11-config --cmakedir)
	ls -S $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $$(nproc) $(BIN)/clang-tidy -p build/lint --quiet

docs: .venv/package .venv/extras .venv/group-docs .venv/group-torch ## Build the manual and the API reference in build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

format: .venv/group-lint ## Format all code
	$(BIN)/ruff check --fix --quiet --exit-zero
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP_FILES)

wheel: .venv/group-wheel ## Build an sdist and from it a Linux wheel in dist/, and try it in a new venv
	rm -rf dist build/wheel
	$(BIN)/python -m build --outdir build/wheel
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist
	! $(BIN)/python -m zipfile -l dist/*.whl | grep -iE '\.libs/.*\.so|(omp|blas)[^/]*\.so'
	$(PYTHON) -m venv build/wheel/venv
	build/wheel/venv/bin/python -m pip install --quiet dist/*.whl
	build/wheel/venv/bin/python tests/frozen.py

# C++ and other platforms. docs/platforms.md says what these need.

CMAKE := $(BIN)/cmake -G Ninja --log-level=WARNING
XSIMD := -DJLSKETCH_XSIMD_INCLUDE_DIR=$$($(BIN)/python -c 'import pythran; print(pythran.get_include())')
CONFIGURE := $(CMAKE) -S . $(XSIMD) -DJLSKETCH_TESTS=ON -DJLSKETCH_WERROR=ON -B
sanitized = -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
	-DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=$(1) -fno-sanitize-recover=all"

# $(call check,folder,CMake options)
define check
	$(CONFIGURE) build/$(1) $(2)
	$(BIN)/cmake --build build/$(1)
	$(BIN)/ctest --test-dir build/$(1) --output-on-failure --no-tests=error
endef

# $(call consume,folder,CMake options)
define consume
	$(CMAKE) -S cpp/tests/consumer -B build/$(1) $(2)
	$(BIN)/cmake --build build/$(1)
	build/$(1)/digests $(DIGESTS)
	build/$(1)/tour
endef

cpp-test: .venv/ready ## Run the C++ tests
	$(call check,native)

sanitize: .venv/ready ## Run the C++ tests with Clang under ASan and UBSan
	$(call check,asan,$(call sanitized,address -fsanitize=undefined))

races: .venv/ready ## Run the C++ tests with Clang under TSan
	$(call check,tsan,$(call sanitized,thread))

from-wheel: .venv/package ## Link outside programs with the installed Python package's library
	$(call consume,from-wheel,-Djlsketch_DIR=$$($(BIN)/python -c \
		'import jlsketch; print(jlsketch.get_cmake_dir())'))

consumers: from-wheel ## Link them from source and from an install too
	$(call consume,from-source,$(XSIMD) -DJLSKETCH_SOURCE=$(CURDIR) -DBUILD_SHARED_LIBS=ON \
		-DJLSKETCH_INSTALL=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O0)
	$(BIN)/cmake --install build/from-source --prefix build/prefix
	$(call consume,from-install,-DCMAKE_PREFIX_PATH=$(CURDIR)/build/prefix)

HOST := $(shell uname -m)
OTHER := $(if $(filter x86_64,$(HOST)),aarch64,x86_64)
X86_DIGESTS := build/$(if $(filter x86_64,$(HOST)),from-wheel/digests,cross/cpp/tests/jlsketch_digests)

emulated: from-wheel ## Check the other architecture, and x86 without AVX, under qemu
	$(call check,cross,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$(OTHER) \
		-DCMAKE_CXX_COMPILER=$(OTHER)-linux-gnu-g++ -DCMAKE_EXE_LINKER_FLAGS=-static \
		-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-$(OTHER))
	qemu-x86_64 -cpu qemu64 $(X86_DIGESTS) $(DIGESTS) | grep sse2
	JLSKETCH_ISA=avx2 qemu-x86_64 -cpu qemu64 $(X86_DIGESTS) $(DIGESTS) 2>&1 \
		| grep 'this CPU runs only: sse2'
	qemu-x86_64 -cpu max,-f16c $(X86_DIGESTS) $(DIGESTS) | grep sse2
ifeq ($(HOST),x86_64)
	@# The extension alone, since NumPy's BLAS may be held to a kernel that needs AVX.
	cd build/python && qemu-x86_64 -cpu Nehalem $(BIN)/python -c 'import _core; print(_core.info())' \
		| grep "'isa': 'sse2'"
endif

CONDA := micromamba create --quiet --yes --channel conda-forge --prefix

# Zig passes its Clang a linker flag even when it only compiles.
ZIG_FLAGS := -O0 -g0 -fno-sanitize=all -Wno-unused-command-line-argument

# $(call cross_compile,Zig's target,folder of Python's headers,CMake targets)
define cross_compile
	$(CMAKE) -S cpp/tests/cross -B build/$(1) --toolchain $(CURDIR)/cmake/zig.cmake $(XSIMD) \
		-DZIG_PYTHON=$(BIN)/python -DZIG_TARGET=$(1) -DJLSKETCH_WERROR=ON \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$(ZIG_FLAGS)" \
		-DPYTHON_HEADERS=$(2) -DPYBIND11_HEADERS=$$($(BIN)/python -c \
		'import pybind11; print(pybind11.get_include())')
	$(BIN)/cmake --build build/$(1) --target $(3)
endef

build/windows-python:
	$(CONDA) $(CURDIR)/$@ --platform win-64 --no-deps python=3.13

# This machine's Python headers serve for macOS, whose types have the same sizes.
cross: .venv/group-cross build/windows-python ## Compile for macOS and Windows; check the latter under Wine
	$(call cross_compile,aarch64-macos.13.3,$$($(BIN)/python -c \
		'import sysconfig; print(sysconfig.get_path("include"))'),jlsketch bindings)
	$(call cross_compile,x86_64-windows-gnu,$(CURDIR)/build/windows-python/include,all)
ifeq ($(HOST),x86_64)
	WINEPREFIX=$(CURDIR)/build/wine WINEDEBUG=-all wine build/x86_64-windows-gnu/digests.exe $(DIGESTS)
endif

# With assertions in our code, in pybind11 and in the C++ library.
ASSERTING := -Ccmake.build-type=None -Ccmake.define.CMAKE_CXX_FLAGS="-O1 -D_GLIBCXX_ASSERTIONS"

newest: ## Run the tests with assertions on, on the newest Python, NumPy and SciPy
	$(CONDA) $(CURDIR)/build/newest python pip
	build/newest/bin/python -m pip install --quiet $(ASSERTING) ".[$(EXTRAS)]" --group test
	@# These two are slow, and `make test` runs them.
	$(call pytest,build/newest/bin/python) --deselect tests/test_docs.py::test_demo \
		--deselect tests/test_instruction_sets.py::test_contract

oldest: .venv/group-oldest ## Run the tests on the lowest versions that pyproject.toml allows
	$(CONDA) $(CURDIR)/build/oldest python=3.11 pip
	$(BIN)/uv pip compile --quiet --python build/oldest/bin/python --resolution lowest-direct \
		--all-extras --no-deps pyproject.toml --output-file build/oldest/lowest.txt
	build/oldest/bin/python -m pip install --quiet -c build/oldest/lowest.txt ".[$(EXTRAS)]" --group test
	@# Old releases warn of each other's deprecations.
	$(call pytest,build/oldest/bin/python) -o filterwarnings=ignore

free-threaded: ## Run the contract tests on free-threaded Python, built with Clang
	$(CONDA) $(CURDIR)/build/free-threaded python-freethreading pip
	CXX=clang++ build/free-threaded/bin/python -m pip install --quiet . pytest hypothesis
	build/free-threaded/bin/python -m pytest -q tests/contract tests/test_free_threading.py

newer-compiler: .venv/ready ## Build the static library with GCC 14, as wheels are, and link it with this GCC
	$(CONDA) $(CURDIR)/build/gcc14 gxx=14
	$(CMAKE) -S . -B build/newer $(XSIMD) -DCMAKE_CXX_COMPILER=$(CURDIR)/build/gcc14/bin/g++
	$(BIN)/cmake --build build/newer
	$(BIN)/cmake --install build/newer --prefix build/newer/prefix
	$(call consume,from-newer,-DCMAKE_PREFIX_PATH=$(CURDIR)/build/newer/prefix)

portability: wheel cpp-test consumers sanitize races emulated cross newest oldest free-threaded newer-compiler ## All of these

FUZZ_SECONDS ?= 600
fuzz: .venv/ready ## Fuzz codes, the spec parser, sparse checks and views, FUZZ_SECONDS each
	$(CONFIGURE) build/fuzz -DJLSKETCH_FUZZ=ON \
		$(call sanitized,address -fsanitize=undefined -fsanitize=fuzzer-no-link)
	$(BIN)/cmake --build build/fuzz --target fuzz_codes fuzz_spec fuzz_sparse fuzz_views
	cd build/fuzz && for target in codes spec sparse views; do \
		cpp/tests/fuzz_$$target -max_total_time=$(FUZZ_SECONDS) -max_len=256 -len_control=0 || exit 1; \
	done
