# `make test-tsan`: the tests of threaded code, with devprof and its x86-64 agent built under
# ThreadSanitizer. An agent's stderr goes nowhere, so every report is written to a file.
TSAN_BUILD := build/tsan
TSAN_REPORTS := $(TSAN_BUILD)/reports
TSAN_TESTS := $(patsubst %,tests/e2e/test_%.py,link_adb link_command link_ssh record report script stacks top)
THREAD_SANITIZED := BUILD=$(TSAN_BUILD) AGENT_DIR=$(TSAN_BUILD) CFLAGS='-O1 -g -fsanitize=thread'

.PHONY: test-tsan tsan-tests
test-tsan: packages
	$(MAKE) $(PARALLEL) --silent $(THREAD_SANITIZED) all $(TEST_TOOLS:$(BUILD)/%=$(TSAN_BUILD)/%)
	@rm -rf $(TSAN_REPORTS) && mkdir $(TSAN_REPORTS)
	@$(MAKE) --no-print-directory $(THREAD_SANITIZED) tsan-tests; status=$$?; \
		! grep -rh '' $(TSAN_REPORTS) && exit $$status

ifeq ($(BUILD),$(TSAN_BUILD))
# gcc 12's sanitizer cannot start under the wider address randomization of newer kernels.
tsan-tests:
	setarch --addr-no-randomize env $(PYTEST) $(TSAN_TESTS)

TSAN_WRAPPED := g_mutex_lock g_mutex_trylock g_mutex_unlock g_cond_wait g_cond_wait_until \
	g_atomic_rc_box_release_full g_thread_pool_new g_thread_pool_push g_thread_pool_free
LDFLAGS += $(TSAN_WRAPPED:%=-Wl,--wrap=%)
$(BUILD)/devprof $(TEST_TOOLS): $(BUILD)/tests/tsan/glib.o $(BUILD)/tests/tsan/options.o
$(BUILD)/tests/tsan/options.o: CPPFLAGS += -DREPORTS='"$(abspath $(TSAN_REPORTS))"'

$(BUILD)/agent-x86_64: $(AGENT_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/tests/tsan/options.o
	$(CC) $(CFLAGS) -o $@ $^ -lz -pthread
-include $(AGENT_SOURCES:%.c=$(BUILD)/%.d)
endif
