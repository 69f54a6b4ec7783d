# `make soak RUNS=200 SEED=1`; docs/device-safety.md describes it.
.PHONY: soak
soak:
	@host/packaging/install-packages $(PACKAGE_LISTS)
	@$(MAKE) $(PARALLEL) --silent all
	@$(TEST_ENVIRONMENT) tests/lab/soak $(if $(RUNS),--runs $(RUNS)) $(if $(SEED),--seed $(SEED))
