$(BUILD)/host/capture/collect.o: $(wildcard host/packaging/init/*)
