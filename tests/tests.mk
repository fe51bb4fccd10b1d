# The test suites. docs/testing.md explains them.

# Unit tests: each tests/unit/test_*.c is a program; the other files there are their helpers.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SOURCES := $(filter-out user/capture/% user/cli/main.c,$(SOURCES)) \
	$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/packages-checked
	$(call step,Compiling with sanitizers)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -O1 $(SANITIZE) -MD -MP -c $< -o $@

$(BUILD)/sanitized/all.a: $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.o)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ $(LDLIBS) -lcmocka -o $@

$(BUILD)/tests/unit/test_memo: $(BUILD)/sanitized/user/capture/memo_writer.o
$(BUILD)/tests/unit/test_crafted_traces: | $(BUILD)/rssblame

# Live tests: each test_*.c is a program, and so is each workload. Those in host/ and guest/
# run only there.
HOST_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/live/test_*.c tests/live/host/test_*.c))
GUEST_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/live/guest/test_*.c))
HOST_SCRIPTS := $(wildcard tests/live/host/test_*.py)
HARNESS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/live/harness/*.c))
WORKLOADS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/live/workloads/*.c))
WORKLOADS += $(addprefix $(BUILD)/tests/live/workloads/32/,faults releases files)
WORKLOAD_SUPPORT := $(wildcard tests/live/workloads/support/*.c)
WORKLOAD_HEADERS := $(wildcard tests/live/workloads/support/*.h tests/live/*.h) include/rssblame.h
WORKLOAD_FLAGS := -std=gnu11 $(WARNINGS) -D_GNU_SOURCE -Iinclude -Itests/live -O2 -g -pthread \
	-fomit-frame-pointer -fno-optimize-sibling-calls -fno-stack-clash-protection -Wl,-z,now

$(BUILD)/tests/live/%.o: override CPPFLAGS += -Itests/live

$(GUEST_TESTS) $(HOST_TESTS): %: %.o $(HARNESS)
	$(CC) $^ $(shell pkg-config --libs glib-2.0 cmocka) -o $@

$(BUILD)/tests/live/workloads/support.o: $(WORKLOAD_SUPPORT) $(WORKLOAD_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -r $(WORKLOAD_SUPPORT) -o $@

# From an archive, so that a workload with a main() of its own does without it.
$(BUILD)/tests/live/workloads/support.a: $(BUILD)/tests/live/workloads/support.o
	$(AR) rcs $@ $<

$(BUILD)/tests/live/workloads/%: tests/live/workloads/%.c $(BUILD)/tests/live/workloads/support.a
	$(CC) $(WORKLOAD_FLAGS) $^ -o $@

$(BUILD)/tests/live/workloads/32/%: tests/live/workloads/%.c $(WORKLOAD_SUPPORT) $(WORKLOAD_HEADERS)
	@mkdir -p $(@D)
	$(CC) -m32 $(WORKLOAD_FLAGS) $(filter %.c,$^) -o $@

# Format tests: the tools that each format is for read reports on made-up traces. They need no root.
FORMAT_SCRIPTS := $(wildcard tests/formats/test_*.py)
FORMAT_PROGRAMS := $(BUILD)/rssblame $(BUILD)/tests/formats/make_trace

$(BUILD)/tests/formats/make_trace: %: %.o $(filter $(BUILD)/user/trace/%,$(OBJECTS))
	$(CC) $^ $(LDLIBS) -o $@

.PHONY: test-formats live-programs test test-all test-unit test-live test-vm
live-programs: $(BUILD)/rssblame $(GUEST_TESTS) $(HOST_TESTS) $(WORKLOADS)

# A suite is a command. ONLY is a glob for the names of the live tests to run.
ONLY ?= *
UNIT_SUITES = $(UNIT_TESTS)
LIVE_SUITES = $(foreach test,$(HOST_TESTS),"$(test) '$(ONLY)'") \
	$(foreach script,$(HOST_SCRIPTS),"$(PYTHON) $(script) -v -k '$(ONLY)'")
FORMAT_SUITES = $(foreach script,$(FORMAT_SCRIPTS),"$(PYTHON) $(script) -v -k '$(ONLY)'")
KERNELS ?= 6.1 6.12
# More CPUs matter most where the RSS counters are kept for each CPU, as they are from 6.2 on.
guest_cpus = $(if $(filter 6.1,$(1)),2,4)
VM_SUITES = --together $(foreach kernel,$(KERNELS), \
	"tests/vm/run --kernel $(kernel) --cpus $(call guest_cpus,$(kernel)) \
	tests/vm/live-tests '$(ONLY)'")
PYTHON ?= /usr/bin/python3
# Under sudo, the recorder would run commands as, and give its files to, whoever typed that.
RUN_SUITES = env -u SUDO_UID -u SUDO_GID -u SUDO_USER MAKEFLAGS= BUILD=$(BUILD) RSSBLAME=$(abspath $(BUILD)/rssblame) \
	$(PYTHON) tests/run_suites.py

test:
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(if $(KERNELS),$(GUEST_PACKAGES)) \
		$(if $(CI_CHECKS),$(LINT_PACKAGES))
	@+$(call make_for_owner,test-all)

test-all: $(UNIT_TESTS) $(FUZZERS) $(FORMAT_PROGRAMS) live-programs
	@$(RUN_SUITES) $(if $(CI_CHECKS),"make -k lint") $(UNIT_SUITES) $(FUZZ_SUITES) $(FORMAT_SUITES) \
		$(LIVE_SUITES) $(VM_SUITES)

test-unit: $(UNIT_TESTS)
	@$(RUN_SUITES) $(UNIT_SUITES)

test-formats: $(FORMAT_PROGRAMS)
	@$(RUN_SUITES) $(FORMAT_SUITES)

test-live: live-programs
	@$(RUN_SUITES) $(LIVE_SUITES)

test-vm: live-programs
	@$(RUN_SUITES) $(VM_SUITES)
