# The agents: one static musl program for each device architecture, embedded in build/devprof.
# They ignore the host's CC and CFLAGS, so every build variant shares them.
AGENT_ARCHES := x86_64 aarch64 armv7
AGENT_SOURCES := $(wildcard agent/*.c proto/*.c)
AGENTS := $(if $(wildcard agent/main.c),$(AGENT_ARCHES:%=$(AGENT_DIR)/agent-%))
CHMODS := $(AGENT_ARCHES:%=$(AGENT_DIR)/agents/%/chmod)
AGENT_SIZE_LIMIT := 262144

DEBIAN_ARCH_x86_64 := amd64
DEBIAN_ARCH_aarch64 := arm64
DEBIAN_ARCH_armv7 := armhf
TRIPLET_x86_64 := x86_64-linux-gnu
TRIPLET_aarch64 := aarch64-linux-gnu
TRIPLET_armv7 := arm-linux-gnueabihf
SYSROOT_PACKAGES := musl-dev linux-libc-dev zlib1g-dev libxxhash-dev

# Only what runs for each sample or each hashed byte is built for speed.
AGENT_HOT_SOURCES := proto/encoder.c proto/hash.c proto/lz4_block.c \
	$(addprefix agent/,code_maps.c reader.c ring.c sample.c)
AGENT_CFLAGS := -fno-pie -ffunction-sections -fdata-sections -fno-asynchronous-unwind-tables \
	-fno-unwind-tables -fstack-protector-strong
# Devices have pages of up to 64 KiB. Separate code and RELRO segments would each pad the file to that.
AGENT_LAYOUT := -Wl,-z,max-page-size=65536,-z,noseparate-code,-z,norelro,-z,noexecstack
AGENT_LDFLAGS := -static -no-pie -nostdlib -Wl,--gc-sections,--build-id $(AGENT_LAYOUT)

# Each of these takes an architecture.
sysroot = $(DOWNLOADS)/sysroot-$(1)
musl_folder = $(subst -gnu,-musl,$(TRIPLET_$(1)))
musl_lib = $(call sysroot,$(1))/usr/lib/$(call musl_folder,$(1))
agent_cc = $(filter ccache,$(CC)) $(TRIPLET_$(1))-gcc
agent_includes = $(addprefix -isystem $(call sysroot,$(1))/usr/include/,$(call musl_folder,$(1)) $(TRIPLET_$(1)) .)
agent_objects = $(AGENT_SOURCES:%.c=$(AGENT_DIR)/agents/$(1)/%.o)

.PHONY: agents
agents: $(AGENTS)
all: agents
$(filter $(BUILD)/host/device/%,$(LIBRARY_OBJECTS)): $(AGENTS) $(CHMODS)

define AGENT_RULES
$(call sysroot,$(1))/.packages:
	@host/packaging/fetch-debs $$(@D) $(SYSROOT_PACKAGES:%=%:$(DEBIAN_ARCH_$(1))/bookworm)

$(AGENT_DIR)/agents/$(1)/%.o: %.c agent/agent.mk | $(call sysroot,$(1))/.packages
	@mkdir -p $$(@D)
	$(call agent_cc,$(1)) $(LANGUAGE) -nostdinc $(call agent_includes,$(1)) -iwithprefix include \
		$(WARNINGS) $(AGENT_CFLAGS) $$(if $$(filter $(AGENT_HOT_SOURCES),$$<),-O2,-Os) -MMD -MP -c -o $$@ $$<

# The copy with symbols is kept for profiling and debugging the agent itself.
$(AGENT_DIR)/agents/$(1)/unstripped: $(call agent_objects,$(1))
	$(call agent_cc,$(1)) $(AGENT_LDFLAGS) -o $$@ $(addprefix $(call musl_lib,$(1))/,crt1.o crti.o) $$^ \
		$(call sysroot,$(1))/usr/lib/$(TRIPLET_$(1))/libz.a \
		-Wl,--start-group $(call musl_lib,$(1))/libc.a -lgcc -lgcc_eh -Wl,--end-group $(call musl_lib,$(1))/crtn.o

$(AGENT_DIR)/agents/$(1)/chmod: agent/chmod/chmod.S agent/agent.mk | $(call sysroot,$(1))/.packages
	@mkdir -p $$(@D)
	$(TRIPLET_$(1))-gcc -nostdinc $(call agent_includes,$(1)) -nostdlib -pie -s $(AGENT_LAYOUT) -o $$@ $$<

-include $(patsubst %.o,%.d,$(call agent_objects,$(1)))
endef
$(foreach arch,$(AGENT_ARCHES),$(eval $(call AGENT_RULES,$(arch))))

$(AGENT_DIR)/agent-%: $(AGENT_DIR)/agents/%/unstripped
	$(TRIPLET_$*)-strip --remove-section=.eh_frame -o $@ $<
	@size=$$(stat -c %s $@); [ $$size -le $(AGENT_SIZE_LIMIT) ] || \
		{ echo "$@ has $$size bytes; the limit is $(AGENT_SIZE_LIMIT)" >&2; exit 1; }
