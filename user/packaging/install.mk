# Ways to get rssblame onto a machine. docs/install.md explains them.
INSTALLED_PROGRAM = $(DESTDIR)$(PREFIX)/bin/rssblame
INSTALLED_HEADER = $(DESTDIR)$(PREFIX)/include/rssblame.h
INSTALLED_MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/rssblame.1
INSTALLED_COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/rssblame

.PHONY: install uninstall static deb
install: $(BUILD)/rssblame
	install -D -m 755 $< "$(INSTALLED_PROGRAM)"
	install -D -m 644 include/rssblame.h "$(INSTALLED_HEADER)"
	install -D -m 644 docs/rssblame.1 "$(INSTALLED_MANUAL)"
	install -D -m 644 user/packaging/completion.bash "$(INSTALLED_COMPLETION)"

uninstall:
	$(RM) "$(INSTALLED_PROGRAM)" "$(INSTALLED_HEADER)" "$(INSTALLED_MANUAL)" "$(INSTALLED_COMPLETION)"

static: $(BUILD)/static/rssblame

# An archive, and last, so that it is only used where elfutils lacks what it has.
$(BUILD)/static/stopgaps.a: $(BUILD)/user/packaging/elfutils_search.o
	@mkdir -p $(@D)
	$(AR) rcs $@ $^

$(BUILD)/static/rssblame: $(OBJECTS) $(BUILD)/static/stopgaps.a
	$(call step,Linking $@)
	$(CC) $(LDFLAGS) -static $(OBJECTS) $(LDLIBS) $(shell pkg-config --static --libs $(LIBRARIES)) \
		$(lastword $^) -o $@

DEB_ROOT = $(BUILD)/deb/debian/rssblame

deb: $(BUILD)/rssblame
	$(RM) -r $(BUILD)/deb
	umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	user/packaging/build-deb $(BUILD)/deb $(VERSION)
