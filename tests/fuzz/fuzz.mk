# `make fuzz`, or `make fuzz SECONDS=60 ONLY='adb|codec'`; tests/fuzz/README.md describes it.
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,tests/fuzz/harness.c $(wildcard tests/fuzz/targets/*.c) \
	tests/unit/support/round_trip.c)
# No target reaches a network: targets/adb.c answers every connection.
FUZZ_LDFLAGS := -Wl,--wrap=io_connect_tcp
# clang's pointer-overflow check rejects NULL + 0, which an empty cursor or array computes.
FUZZING := BUILD=build/fuzz CC='$(filter ccache,$(CC)) clang' WARNINGS= \
	CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=fuzzer-no-link,address,undefined \
		-fno-sanitize=pointer-overflow -fno-sanitize-recover=all'

.PHONY: fuzz
fuzz:
	@host/packaging/install-packages $(PACKAGE_LISTS) tests/fuzz/packages.txt
	@$(MAKE) $(PARALLEL) --silent all
	@$(MAKE) $(PARALLEL) --silent $(FUZZING) build/fuzz/fuzzer
	@cd tests && $(TEST_ENVIRONMENT) $(PYTHON) -m fuzz '$(ONLY)' $(if $(SECONDS),--seconds $(SECONDS))

$(BUILD)/fuzzer: $(FUZZ_OBJECTS) $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $(FUZZ_LDFLAGS) -o $@ $^ $(HOST_LDLIBS)

# The same targets without libFuzzer, for `make test`.
$(BUILD)/tests/fuzz/replay: $(BUILD)/tests/fuzz/replay.o $(FUZZ_OBJECTS) $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) $(FUZZ_LDFLAGS) -o $@ $^ $(HOST_LDLIBS)
test-programs test-e2e: $(BUILD)/tests/fuzz/replay

-include $(FUZZ_OBJECTS:.o=.d) $(BUILD)/tests/fuzz/replay.d
