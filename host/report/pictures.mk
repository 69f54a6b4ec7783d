# The web page, and the code for pprof's messages.
PAGE := host/report/page
# Modules, each after those that it imports. They become one script, so no two share a top-level name.
PAGE_SCRIPTS := $(addprefix $(PAGE)/,$(addsuffix .js,dom format load weights tree colors flame_painter \
	flame rows table neighbours timeline heading main))
PPROF_CODE := $(BUILD)/generated/pprof.pb-c

$(BUILD)/generated/page.html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/^import /d' -e 's/^export //' $(PAGE_SCRIPTS) >$(@D)/page.js
	sed -e '/^<style>$$/r $(PAGE)/page.css' -e '/^<script type="module">$$/r $(@D)/page.js' $< >$@

$(BUILD)/host/report/html.o: $(BUILD)/generated/page.html
$(BUILD)/host/report/html.o: HOST_CPPFLAGS += -Wa,-I$(BUILD)/generated

$(PPROF_CODE).c $(PPROF_CODE).h &: host/report/pprof.proto
	@mkdir -p $(@D)
	protoc --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_CODE).o: $(PPROF_CODE).c
	$(CC) $(HOST_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/host/report/pprof.o: $(PPROF_CODE).h
GENERATED += $(PPROF_CODE).h
LIBRARY_OBJECTS += $(PPROF_CODE).o

.PHONY: lint-javascript
lint-checks: lint-javascript
lint-javascript:
	@$(if $(filter %.js,$(FILES)),NODE_PATH=/usr/share/nodejs eslint --format unix $(filter %.js,$(FILES)))
	@$(if $(filter %.js,$(FILES)),tsc --project $(PAGE)/jsconfig.json)
