# libcstrace, shared and static. cs-decode is linked from the same objects.
SONAME := libcstrace.so.0
LIBRARY := decode/library
# It leaves out what prints, exits or starts a process.
PROGRAMS_ONLY := %/common/say.o %/common/no_memory.o %/common/no_library.o \
    %/snapshot/archive/cleaner.o
LIBRARY_OBJECTS := $(filter-out $(PROGRAMS_ONLY),$(call objects,common snapshot \
    $(addprefix decode/,program engine select analysis open library)))
LIBRARIES := $(BUILD)/lib/$(SONAME) $(BUILD)/lib/libcstrace.a

all: $(LIBRARIES)

$(LIBRARY_OBJECTS): mk/library.mk
$(LIBRARY_OBJECTS): PROJECT_FLAGS += -fPIC -fno-semantic-interposition

$(BUILD)/lib/libcstrace.a: $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/lib/$(SONAME): $(LIBRARY_OBJECTS) $(LIBRARY)/libcstrace.map
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(SONAME) \
	    -Wl,--version-script=$(LIBRARY)/libcstrace.map $(LIBRARY_OBJECTS) $(DECODE_LIBS) -o $@
	ln -sf $(SONAME) $(@D)/libcstrace.so

# It names PREFIX, so it is made anew for each installation.
.PHONY: $(BUILD)/cstrace.pc
$(BUILD)/cstrace.pc: $(LIBRARY)/cstrace.pc.in
	@mkdir -p $(@D)
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(DECODE_LIBS)|' $< > $@

lint/examples/library/%: PROJECT_FLAGS += -I$(LIBRARY)

# The Python package finds the library through a link among its own files.
PYTHON_PACKAGE := $(wildcard $(addprefix $(LIBRARY)/python/cstrace/,*.py py.typed))
all: $(PYTHON_PACKAGE:$(LIBRARY)/%=$(BUILD)/%) $(BUILD)/python/cstrace/$(SONAME)

$(BUILD)/python/cstrace/$(SONAME): | $(BUILD)/lib/$(SONAME)
	@mkdir -p $(@D)
	ln -sf ../../lib/$(SONAME) $@

$(BUILD)/python/%: $(LIBRARY)/python/%
	install -D -m 644 $< $@

# Debian's Python looks in these two places, below /usr and /usr/local.
python_version = $(shell /usr/bin/python3 -c 'import sys; print(".%d" % sys.version_info[1])')
PYTHON_DIR ?= lib/python3$(if $(filter /usr,$(PREFIX)),,$(python_version))/dist-packages
INSTALLED_PACKAGE = $(DESTDIR)$(PREFIX)/$(PYTHON_DIR)/cstrace
INSTALLED_EXAMPLES = $(DESTDIR)$(PREFIX)/share/doc/cs-toolkit/examples

.PHONY: install-python uninstall-python lint-types
install: install-python
install-python:
	install -D -m 644 -t '$(INSTALLED_PACKAGE)' $(PYTHON_PACKAGE)
	ln -sfr '$(DESTDIR)$(PREFIX)/lib/$(SONAME)' '$(INSTALLED_PACKAGE)'
	install -D -m 755 -t '$(INSTALLED_EXAMPLES)' $(wildcard examples/python/*.py)

uninstall: uninstall-python
uninstall-python:
	rm -rf '$(INSTALLED_PACKAGE)'
	rm -f $(foreach file,$(notdir $(wildcard examples/python/*.py)),'$(INSTALLED_EXAMPLES)/$(file)')

lint-files: $(if $(filter $(LIBRARY)/python/% examples/python/%,$(LINTED)),lint-types)
lint-types:
	mypy --strict --cache-dir $(BUILD)/mypy $(LIBRARY)/python/cstrace $(wildcard examples/python/*.py)
