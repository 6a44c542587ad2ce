# A thin front to CMake. `make demo` and `make test` first install the system packages that they lack.

BUILD ?= build
export FILE ?= README.md
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all demo test bench bundle install package clean

all:
	@scripts/packages build
	-@scripts/packages optional
	cmake -S . -B $(BUILD) -DBUILD_TESTING=OFF $(CMAKE_FLAGS)
	cmake --build $(BUILD) -j $(JOBS)

demo: all
	$(BUILD)/bin/histogram --or-simulate "$$FILE"

test bench bundle: with-tests

test:
	cd $(BUILD) && ctest -j $(JOBS) --output-on-failure $(CTEST_FLAGS)

bench:
	@test -x $(BUILD)/bin/benchmark || { echo "The benchmark's baseline needs the CUDA toolkit. Put nvcc on PATH." >&2; exit 1; }
	$(BUILD)/bin/benchmark
	bench/include-cost

bundle:
	scripts/gpu-bundle $(BUILD) $(BUILD)/bundle

install: all
	cmake --install $(BUILD)

package: all
	cd $(BUILD) && cpack -G TGZ
	if command -v dpkg >/dev/null; then scripts/packages package && cd $(BUILD) && cpack -G DEB; fi

clean:
	rm -rf $(BUILD)

.PHONY: with-tests
with-tests:
	@scripts/packages build test
	-@scripts/packages optional
	cmake -S . -B $(BUILD) -DBUILD_TESTING=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD) -j $(JOBS)
