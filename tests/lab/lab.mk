.PHONY: demo
demo:
	@host/packaging/install-packages host/packaging/build-packages.txt tests/packages/base.txt
	@$(MAKE) $(PARALLEL) --silent all
	@cd tests && $(TEST_ENVIRONMENT) $(PYTHON) -m lab.demo
