VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion
PROJECT_FLAGS = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DCST_VERSION='"$(VERSION)"' -I. \
                -pthread $(WARNINGS) $(WERROR)

SNAPSHOT_LIBS := -liniparser -ljansson -lelf -lzstd -lz
DECODE_LIBS := -lopencsd_c_api -lopencsd -lcapstone -liberty $(SNAPSHOT_LIBS)

# Loading OpenCSD and Capstone takes longer than decoding a small trace, so cs-decode holds its own
# copies, whose pages are read only when they are used. `make STATIC_LIBS=` shares them instead.
STATIC_LIBS ?= -static-libgcc $(ONLY_ARM) \
    -Wl,-Bstatic -lopencsd_c_api -lopencsd -lstdc++ -lcapstone -Wl,-Bdynamic
# Leaves out Capstone's other architectures, whose tables would be relocated at every start.
ONLY_ARM := $(foreach name,BPF EVM M680X M68K MOS65XX Mips PPC RISCV SH Sparc SystemZ TMS320C64x \
    TRICORE WASM X86 XCore,-Wl,--defsym=$(name)_global_init=0,--defsym=$(name)_option=0)

sources = $(sort $(shell find $(wildcard $1) /dev/null -name "*.c"))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(call sources,$1)))

PROGRAMS := $(BUILD)/bin/cs-capture $(BUILD)/bin/cs-decode
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(call objects,tests/unit/support)
SHARED_ARCHIVES := $(BUILD)/lib/snapshot.a $(BUILD)/lib/common.a

.PHONY: all unit-tests clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(BUILD)/found-build $(PROGRAMS)
unit-tests: $(UNIT_TESTS)

# Names the packages that are missing. cs-capture alone needs fewer.
$(BUILD)/found-%:
	@CC='$(CC)' CPPFLAGS="$(CPPFLAGS)" tools/packages require $*
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/found-capture
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# libcstrace aborts where the programs give a message, so they must not get its versions.
LIBRARY_ONLY := %/library/no_memory.o %/library/no_library.o
archived = $(filter-out $(LIBRARY_ONLY),$(call objects,$1))

.SECONDEXPANSION:
$(BUILD)/lib/%.a: $$(call archived,$$*) Makefile
	@mkdir -p $(@D)
	@rm -f $@
	$(AR) rcs $@ $(filter %.o,$^)

$(BUILD)/bin/cs-decode: $(BUILD)/obj/decode/cli/main.o $(BUILD)/lib/decode.a $(SHARED_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(STATIC_LIBS) -Wl,--as-needed $(DECODE_LIBS) -o $@

$(BUILD)/bin/cs-capture: $(BUILD)/obj/capture/cli/main.o $(BUILD)/lib/capture.a $(SHARED_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(SNAPSHOT_LIBS) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/lib/capture.a \
                  $(BUILD)/lib/decode.a $(SHARED_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(DECODE_LIBS) -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard mk/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
