# `make bench`, or `make bench ONLY=pattern ROUNDS=3`; docs/development.md describes it.
.PHONY: bench
bench:
	@host/packaging/install-packages $(PACKAGE_LISTS) tests/bench/packages.txt
	@$(MAKE) $(PARALLEL) --silent all $(TEST_TOOLS)
	@cd tests && $(TEST_ENVIRONMENT) $(PYTHON) -m bench '$(ONLY)' $(if $(ROUNDS),--rounds $(ROUNDS))
