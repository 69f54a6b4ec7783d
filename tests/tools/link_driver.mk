$(BUILD)/tests/tools/link_driver: $(BUILD)/tests/tools/link_driver.o \
		$(BUILD)/host/cli/terminal.o $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(HOST_LDLIBS)

-include $(BUILD)/tests/tools/link_driver.d
