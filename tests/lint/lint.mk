# `make lint`, or `make lint FILES='a.c b.py'` for some files.
SOURCE_FOLDERS := .ci agent host proto symfs tests
FILES ?= $(shell find $(SOURCE_FOLDERS) -type f -not -path '*/__pycache__/*')
scripts_of = $(if $(FILES),$(shell awk 'FNR == 1 { if (/^\x23!.*$(1)/) print FILENAME; nextfile }' $(FILES)))
LINT_C = $(filter %.c %.h %.cc %.cpp,$(FILES))
LINT_SHELL = $(sort $(filter %.sh,$(FILES)) $(call scripts_of,sh$$))
LINT_PYTHON = $(sort $(filter %.py,$(FILES)) $(call scripts_of,python))
# clang takes a variable that exists only for its cleanup for unused; gcc finds the real ones.
TIDY_WARNINGS := -Wall -Wextra -Wno-missing-field-initializers -Wno-unknown-attributes -Wno-unused-variable

.PHONY: lint lint-checks lint-generated lint-format lint-includes lint-shell lint-python
lint:
	@host/packaging/install-packages $(PACKAGE_LISTS) tests/lint/packages.txt
	@$(MAKE) $(PARALLEL) lint-generated
	@$(MAKE) $(PARALLEL) --keep-going --output-sync lint-checks

ifneq ($(filter lint-%,$(MAKECMDGOALS)),)
lint-checks: lint-format lint-includes lint-shell lint-python $(addprefix lint-tidy/,$(filter %.c,$(FILES)))
endif

lint-generated: $(GENERATED) $(BUILD)/generated/verbs.inc

lint-format:
	@$(if $(LINT_C),clang-format --dry-run --Werror $(LINT_C))

lint-includes:
	@$(PYTHON) tests/lint/check_includes.py $(LINT_C)

lint-shell:
	@$(if $(LINT_SHELL),shellcheck --external-sources $(LINT_SHELL))

lint-python:
	@$(if $(LINT_PYTHON),$(PYTHON) -m flake8 --config tests/lint/flake8.ini $(LINT_PYTHON))

# A file that passes prints only a count of warnings in system headers.
lint-tidy/%: FORCE
	@output=$$(clang-tidy --quiet $* -- $(HOST_CPPFLAGS) $(TIDY_WARNINGS) 2>&1) || { echo "$$output"; exit 1; }
