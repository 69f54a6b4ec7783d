# `make install`, `uninstall`, `dist` and `deb`; docs/installing.md describes them.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/devprof
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions

INSTALLED_DOCS := $(wildcard README.md docs/*.md)
INIT_FILES := $(wildcard host/packaging/init/*)
UDEV_RULES := 70-devprof.rules
# What is linked statically, and so passed on with devprof, has its notice installed.
AGENT_LIBRARIES := musl-dev zlib1g-dev libxxhash-dev
DIST := devprof-$(VERSION)

.PHONY: build-packages install uninstall dist deb
build-packages:
	@host/packaging/install-packages host/packaging/build-packages.txt

install: all
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/devprof
	install -D -m 644 -t "$(DESTDIR)$(UDEVDIR)" host/packaging/udev/$(UDEV_RULES)
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/devprof/init" $(INIT_FILES)
	install -D -m 644 -t "$(DESTDIR)$(DOCDIR)" $(INSTALLED_DOCS)
	for library in $(AGENT_LIBRARIES); do \
		install -m 644 $(call sysroot,x86_64)/usr/share/doc/$$library/copyright \
			"$(DESTDIR)$(DOCDIR)/copyright.$${library%-dev}" || exit; \
	done
	umask 022 && mkdir -p "$(DESTDIR)$(MANDIR)/man1" "$(DESTDIR)$(BASHDIR)" "$(DESTDIR)$(ZSHDIR)" && \
		python3 -B host/packaging/manual/write_manual.py $(BUILD)/devprof $(VERSION) \
			"$(DESTDIR)$(MANDIR)/man1" "$(DESTDIR)$(BASHDIR)/devprof" "$(DESTDIR)$(ZSHDIR)/_devprof"

# Files go by name, as a folder may be shared. Of the folders, only devprof's own go, if empty.
uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/devprof" "$(DESTDIR)$(UDEVDIR)/$(UDEV_RULES)" \
		"$(DESTDIR)$(MANDIR)"/man1/devprof.1 "$(DESTDIR)$(MANDIR)"/man1/devprof-*.1 \
		"$(DESTDIR)$(BASHDIR)/devprof" "$(DESTDIR)$(ZSHDIR)/_devprof" \
		$(addprefix "$(DESTDIR)$(DATADIR)"/devprof/init/,$(notdir $(INIT_FILES))) \
		$(addprefix "$(DESTDIR)$(DOCDIR)"/,$(notdir $(INSTALLED_DOCS)) $(AGENT_LIBRARIES:%-dev=copyright.%))
	for folder in "$(DESTDIR)$(DATADIR)/devprof/init" "$(DESTDIR)$(DATADIR)/devprof" "$(DESTDIR)$(DOCDIR)"; do \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; \
	done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(DIST)/ -o $(BUILD)/$(DIST).tar.gz HEAD

deb:
	@host/packaging/install-packages host/packaging/build-packages.txt host/packaging/deb-packages.txt
	rm -rf $(BUILD)/deb
	$(MAKE) $(PARALLEL) --silent install DESTDIR=$(BUILD)/deb/debian/devprof PREFIX=/usr \
		UDEVDIR=/lib/udev/rules.d ZSHDIR=/usr/share/zsh/vendor-completions
	host/packaging/build-deb $(BUILD)/deb $(VERSION) $(BUILD)
