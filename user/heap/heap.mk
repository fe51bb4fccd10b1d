# The heap sampler: a library for other people's programs, so none of the user's flags apply.
STRIP ?= strip
SAMPLER := $(BUILD)/librssblame.so
SAMPLER_OBJECTS := $(patsubst %.c,$(BUILD)/sampler/%.o,$(wildcard user/heap/sampler/*.c user/heap/exec/*.c))
SAMPLER_FLAGS := -std=gnu11 $(WARNINGS) -O2 -g -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fno-builtin -fasynchronous-unwind-tables -D_GNU_SOURCE -Iinclude -Iuser

$(BUILD)/sampler/%.o: %.c | $(BUILD)/packages-checked
	$(call step,Compiling the sampler)
	@mkdir -p $(@D)
	$(CC) $(SAMPLER_FLAGS) -MD -MP -c $< -o $@

$(SAMPLER): $(SAMPLER_OBJECTS) user/arch/x86_sampler.map
	$(CC) -shared -Wl,-z,initfirst,-z,now,-z,defs,-z,nodelete,-soname,$(@F) \
		-Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) -o $@

# The copy inside rssblame, and the installed one. It keeps .eh_frame, for unwinding.
EMBEDDED_SAMPLER := $(BUILD)/embedded/librssblame.so
$(EMBEDDED_SAMPLER): $(SAMPLER)
	@mkdir -p $(@D)
	$(STRIP) $< -o $@

PRELOAD_OBJECTS := $(addsuffix /user/heap/preload.o,$(BUILD) $(BUILD)/sanitized)
$(PRELOAD_OBJECTS): $(EMBEDDED_SAMPLER)
$(PRELOAD_OBJECTS): private override CPPFLAGS += -Wa,-I$(BUILD)
