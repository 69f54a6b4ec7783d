# `make test` and its parts; tests/README.md describes them.
PYTHON := /usr/bin/python3
JOBS ?= $(shell nproc)
# Targets that install packages go on in a second make, since pkg-config's answers change.
PARALLEL := --no-print-directory -j$(JOBS)
PACKAGE_LISTS := host/packaging/build-packages.txt $(wildcard tests/packages/*.txt)
TEST_ENVIRONMENT = DEVPROF_BUILD=$(BUILD) DEVPROF_DOWNLOADS=$(DOWNLOADS) PYTHONDONTWRITEBYTECODE=1
# A file's tests stay together, since they share fixtures.
PYTEST = $(TEST_ENVIRONMENT) $(PYTHON) -m pytest -c tests/pytest.ini \
	$(if $(ONLY),-k '$(ONLY)',-n $(JOBS) --dist loadfile)
SANITIZED := BUILD=build/asan \
	CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all'

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
UNIT_TIMEOUT_SECONDS := 120

.PHONY: packages test test-programs test-unit test-e2e test-lab test-asan
packages:
	@host/packaging/install-packages $(PACKAGE_LISTS)

test: packages
	$(MAKE) $(PARALLEL) --silent test-programs
	$(MAKE) --no-print-directory -j1 test-unit test-e2e test-asan test-lab

test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

# GLib's slice allocator would hide leaks and overflows from ASan.
test-unit: $(UNIT_TESTS)
	@failed=; for test in $(UNIT_TESTS); do \
		G_SLICE=always-malloc G_DEBUG=fatal-criticals DEBUGINFOD_URLS= \
			timeout $(UNIT_TIMEOUT_SECONDS) $$test || failed="$$failed $$test"; \
	done; [ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

test-e2e test-lab: test-%: all $(TEST_TOOLS)
	$(PYTEST) tests/$*

test-asan:
	$(MAKE) $(PARALLEL) --silent $(SANITIZED) test-programs
	$(MAKE) --no-print-directory -j1 $(SANITIZED) test-unit test-e2e

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(HOST_LDLIBS) -lcmocka

$(TEST_TOOLS): %: %.o $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(HOST_LDLIBS)

-include $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d) $(UNIT_SUPPORT:.o=.d)
