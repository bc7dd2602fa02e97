# make install, make uninstall (both take PREFIX and DESTDIR) and make deb.
PREFIX ?= /usr/local
NAMES := cs-capture cs-decode
COMMANDS := $(shell sed -n '/cst_commands\[\]/,/^};/ s/^    { "\([a-z]*\)".*/\1/p' decode/cli/commands.c)
MANUALS := $(NAMES:%=$(BUILD)/man/%.1) $(COMMANDS:%=$(BUILD)/man/cs-decode-%.1)

SUMMARY_cs-capture := record Arm CoreSight trace on a Linux board
SUMMARY_cs-decode := show what ran, from Arm CoreSight trace

# Calls $1 with a mode, a folder below PREFIX, and the files that go there.
define each_installed
$(call $1,755,bin,$(NAMES:%=$(BUILD)/bin/%))
$(call $1,644,lib,$(LIBRARIES))
$(call $1,644,lib/pkgconfig,$(BUILD)/cstrace.pc)
$(call $1,644,include,$(LIBRARY)/cstrace.h)
$(call $1,644,share/man/man1,$(MANUALS))
$(call $1,644,share/man/man3,$(LIBRARY)/libcstrace.3)
$(call $1,644,share/bash-completion/completions,$(NAMES:%=$(BUILD)/completions/%))
$(call $1,644,share/doc/cs-toolkit,LICENSE $(wildcard *.md))
$(call $1,644,share/doc/cs-toolkit/docs,$(wildcard docs/*.md docs/*.png))
$(call $1,644,share/doc/cs-toolkit/board-configs,$(wildcard board-configs/*.ini))
$(call $1,755,share/doc/cs-toolkit/examples,$(wildcard examples/*.sh))
$(call $1,644,share/doc/cs-toolkit/examples,$(wildcard examples/library/*.c) examples/sort.c)
$(call $1,644,share/doc/cs-toolkit/examples/snapshot,$(wildcard examples/snapshot/*.*))
$(call $1,644,share/doc/cs-toolkit/examples/snapshot/code,$(wildcard examples/snapshot/code/*))
endef
copy_in = $(if $3,install -D -m $1 -t '$(DESTDIR)$(PREFIX)/$2' $3)
take_out = rm -f $(foreach file,$(notdir $3),'$(DESTDIR)$(PREFIX)/$2/$(file)')

.PHONY: manuals install uninstall deb
manuals: $(MANUALS)

$(BUILD)/man/%.1: $(BUILD)/bin/% tools/make-manual tools/manual.inc | $(BUILD)/found-manuals
	@mkdir -p $(@D)
	tools/make-manual $< '$(SUMMARY_$*)' > $@

$(BUILD)/man/cs-decode-%.1: $(BUILD)/bin/cs-decode tools/make-manual tools/manual.inc | $(BUILD)/found-manuals
	@mkdir -p $(@D)
	tools/make-manual $< "$$($< --help | sed -n '/^Commands:/,/^$$/ s/^  $* \+//p')" $* > $@

$(BUILD)/completions/%: tools/completion.bash
	install -D -m 644 $< $@

# The static programs that cs-capture --host sends to boards. One that cannot be built is left out.
BOARD_PROGRAMS = $(DESTDIR)$(PREFIX)/lib/cs-toolkit
install_for_boards = if $(MAKE) -s cross-$1; then \
    install -D -s --strip-program=$(TRIPLET_$1)-strip -t '$(BOARD_PROGRAMS)/$1' \
        build/cross/$1/bin/cs-capture; \
    else echo "cs-capture --host is installed without its program for $1 boards" >&2; fi

install: all $(MANUALS) $(NAMES:%=$(BUILD)/completions/%) $(BUILD)/cstrace.pc
	$(call each_installed,copy_in)
	ln -sf $(SONAME) '$(DESTDIR)$(PREFIX)/lib/libcstrace.so'
	@+$(call install_for_boards,arm64)
	@+$(call install_for_boards,armhf)

uninstall:
	$(call each_installed,take_out)
	$(call take_out,,lib,libcstrace.so)
	rm -rf '$(BOARD_PROGRAMS)'
	[ ! -d '$(DESTDIR)$(PREFIX)/share/doc/cs-toolkit' ] || \
	    find '$(DESTDIR)$(PREFIX)/share/doc/cs-toolkit' -type d -empty -delete

deb: all cross $(BUILD)/found-deb
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR=$(BUILD)/deb
	tools/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
