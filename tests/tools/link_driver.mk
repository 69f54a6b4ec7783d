# The driver prompts as devprof does. The library comes again after the object that needs it.
$(BUILD)/tests/tools/link_driver: $(BUILD)/host/cli/terminal.o
$(BUILD)/tests/tools/link_driver: HOST_LDLIBS := $(BUILD)/libdevprof.a $(HOST_LDLIBS)
