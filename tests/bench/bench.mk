# `sudo make bench` measures rssblame beside other tools. BENCH holds its options: try BENCH=--help.

BENCH_PROGRAMS := $(BUILD)/rssblame $(BUILD)/librssblame.so \
	$(addprefix $(BUILD)/tests/bench/,loads map replay soak)

$(BUILD)/tests/bench/loads $(BUILD)/tests/bench/soak: $(BUILD)/tests/bench/%: \
		tests/bench/programs/%.c tests/bench/programs/pages.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -Wa,-I$(@D) $< -o $@

live-programs: $(BUILD)/tests/bench/soak

# The soak carries the plug-in inside it. 58 is an X.
$(BUILD)/tests/bench/soak: $(BUILD)/tests/bench/plugin.so
$(BUILD)/tests/bench/plugin.so: tests/bench/programs/plugin.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -shared -fPIC -Wl,--build-id=0x58585858585858585858585858585858 $< -o $@

$(BUILD)/tests/bench/map: tests/bench/programs/map.cc
	@mkdir -p $(@D)
	$(CXX) -Wall -Wextra -O2 -g $< -o $@

$(BUILD)/tests/bench/replay: $(BUILD)/tests/bench/programs/replay.o \
		$(filter $(addprefix $(BUILD)/user/,query/% text/% trace/% ledger/% containers/%),$(OBJECTS))
	$(CC) $^ $(LDLIBS) -o $@

# The workloads run as root under every tool, though rssblame would run them as sudo's caller.
.PHONY: bench bench-soak
bench:
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) $(BENCH_PACKAGES) >&2
	@+exec >&2; $(call make_for_owner,-s $(BENCH_PROGRAMS))
	@unset SUDO_UID SUDO_GID SUDO_USER; BUILD=$(BUILD) $(PYTHON) -B tests/bench/bench.py $(BENCH)

# SOAK names parts of it: load or cpu.
bench-soak: override BENCH += --soak $(SOAK) $(addprefix --soak-seconds ,$(SOAK_SECONDS))
bench-soak: bench
