# Ways to get rssblame onto a machine. docs/install.md explains them.
PREFIX ?= $(DEFAULT_PREFIX)
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/rssblame
INSTALLED_SAMPLER = $(DESTDIR)$(PREFIX)/$(SAMPLER_BELOW_PREFIX)
INSTALLED_HEADER = $(DESTDIR)$(PREFIX)/include/rssblame.h
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/rssblame.1
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/rssblame
INSTALLED_UNIT = $(DESTDIR)$(PREFIX)/lib/systemd/system/rssblame.service
# Without it, the first boot of an image would enable the service.
INSTALLED_PRESET = $(DESTDIR)$(PREFIX)/lib/systemd/system-preset/90-rssblame.preset
SETTINGS = $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc/default/rssblame
INSTALLED_SETTINGS = $(DESTDIR)$(SETTINGS)

# Reports name the installed sampler, so another PREFIX takes a program of its own.
PREFIX_BUILD := $(BUILD)/prefix-$(firstword $(shell echo "$(PREFIX)" | cksum))
PREFIX_SOURCES := $(shell grep -l RSSBLAME_SAMPLER_PATH $(SOURCES))

$(PREFIX_BUILD)/%.o: private SAMPLER_PATH := $(PREFIX)/$(SAMPLER_BELOW_PREFIX)
$(PREFIX_BUILD)/%.o: %.c $(BUILD)/%.o
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(PREFIX_BUILD)/rssblame: $(filter-out $(PREFIX_SOURCES:%.c=$(BUILD)/%.o),$(OBJECTS)) \
		$(PREFIX_SOURCES:%.c=$(PREFIX_BUILD)/%.o)
	$(call step,Linking rssblame for $(PREFIX))
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(LDLIBS) -o $@
	-chown -fR --reference=$(BUILD) $(@D)

.PHONY: install uninstall static deb
install: $(if $(filter $(DEFAULT_PREFIX),$(PREFIX)),$(BUILD),$(PREFIX_BUILD))/rssblame $(EMBEDDED_SAMPLER)
	install -D -m 755 $< "$(INSTALLED_PROGRAM)"
	install -D -m 644 $(EMBEDDED_SAMPLER) "$(INSTALLED_SAMPLER)"
	install -D -m 644 include/rssblame.h "$(INSTALLED_HEADER)"
	install -D -m 644 docs/rssblame.1 "$(INSTALLED_MANUAL)"
	install -D -m 644 user/packaging/completion.bash "$(INSTALLED_COMPLETION)"
	sed 's|@PROGRAM@|$(PREFIX)/bin/rssblame|; s|@SETTINGS@|$(SETTINGS)|' user/packaging/rssblame.service | \
		install -D -m 644 /dev/stdin "$(INSTALLED_UNIT)"
	echo 'disable rssblame.service' | install -D -m 644 /dev/stdin "$(INSTALLED_PRESET)"
	test -e "$(INSTALLED_SETTINGS)" || install -D -m 644 user/packaging/settings "$(INSTALLED_SETTINGS)"

uninstall:
	$(RM) "$(INSTALLED_PROGRAM)" "$(INSTALLED_HEADER)" "$(INSTALLED_MANUAL)" "$(INSTALLED_COMPLETION)"
	$(RM) "$(INSTALLED_SAMPLER)" "$(INSTALLED_UNIT)" "$(INSTALLED_PRESET)"
	! cmp -s user/packaging/settings "$(INSTALLED_SETTINGS)" || $(RM) "$(INSTALLED_SETTINGS)"
	rmdir "$$(dirname "$(INSTALLED_SAMPLER)")" 2>/dev/null || true

static: $(BUILD)/static/rssblame

# An archive, and last, so that it is only used where elfutils lacks what it has.
$(BUILD)/static/stopgaps.a: $(BUILD)/user/packaging/elfutils_search.o
	@mkdir -p $(@D)
	$(AR) rcs $@ $^

TLS_CALLS = $(sort $(filter gnutls_%,$(shell nm -u --quiet $(shell $(CC) -print-file-name=libmicrohttpd.a))))

$(BUILD)/static/rssblame: $(OBJECTS) $(BUILD)/user/packaging/no_tls.o $(BUILD)/static/stopgaps.a
	$(call step,Linking $@)
	$(CC) $(LDFLAGS) -static $(filter %.o,$^) $(LDLIBS) \
		$(foreach name,$(TLS_CALLS),-Xlinker --defsym=$(name)=no_tls) \
		$(shell pkg-config --static --libs $(filter-out libmicrohttpd,$(LIBRARIES))) $(lastword $^) -o $@

DEB_ROOT = $(BUILD)/deb/debian/rssblame

deb: $(BUILD)/rssblame
	$(RM) -r $(BUILD)/deb
	umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	user/packaging/build-deb $(BUILD)/deb $(VERSION)
