# `make` builds build/devprof and the agents. docs/development.md lists the other targets.
VERSION := 0.1.0
BUILD ?= build
# Sysroots and lab images: downloaded once, and shared by every build variant.
DOWNLOADS ?= build/downloads
AGENT_DIR := build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wvla -Wwrite-strings -Wundef $(if $(CI),-Werror)
LANGUAGE := -std=gnu17 -D_GNU_SOURCE -I.

LIBRARIES := glib-2.0 jansson libusb-1.0 libssh2 libcrypto libelf libdw zlib liblz4 liblzma libzstd \
	minizip capstone libprotobuf-c
HOST_CPPFLAGS := $(LANGUAGE) -I$(BUILD)/generated -DDEVPROF_VERSION='"$(VERSION)"' \
	-DAGENT_DIR='"$(AGENT_DIR)"' $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(LIBRARIES)))
# libssh2 1.11.1 deprecates calls whose replacements Debian 12 lacks.
HOST_CPPFLAGS += -DLIBSSH2_DISABLE_DEPRECATION
HOST_LDLIBS := -Wl,--as-needed $(shell pkg-config --silence-errors --libs $(LIBRARIES)) -liberty -lm -pthread

CLI_SOURCES := $(wildcard host/cli/*.c)
LIBRARY_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard proto/*.c symfs/*.c host/*/*.c host/*/*/*.c))
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/%.o)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.PHONY: all clean FORCE
all: $(BUILD)/devprof

# Parts with rules of their own.
include $(wildcard agent/*.mk host/*/*.mk tests/*.mk tests/*/*.mk)

$(BUILD)/devprof: $(CLI_OBJECTS) $(BUILD)/libdevprof.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(HOST_LDLIBS)

$(BUILD)/libdevprof.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Each host/cli/verb_NAME.c defines `verb_NAME`.
VERB_LIST := $(foreach file,$(sort $(wildcard host/cli/verb_*.c)),VERB($(file:host/cli/verb_%.c=%)))
GENERATED += $(BUILD)/generated/verbs.inc
$(BUILD)/host/cli/main.o: $(BUILD)/generated/verbs.inc
$(BUILD)/generated/verbs.inc: FORCE
	@mkdir -p $(@D)
	@echo '$(VERB_LIST)' | cmp -s - $@ || echo '$(VERB_LIST)' >$@

clean:
	rm -rf $(filter-out $(DOWNLOADS),$(wildcard $(BUILD)/*))

-include $(CLI_OBJECTS:.o=.d) $(LIBRARY_OBJECTS:.o=.d)
