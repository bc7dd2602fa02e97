# make fuzz [FUZZ_SECONDS=600] [FUZZ_TARGETS='perf trace']
# Runs each libFuzzer target of tests/fuzz for that long, under ASan and UBSan. Its inputs collect
# in build/fuzz/corpus. One that fails is left in build/fuzz: give it to build/fuzz/bin/fuzz_TARGET.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
# Clang alone counts NULL + 0, the end of an empty list, as pointer overflow.
FUZZ_FLAGS = -O1 -g $(SANITIZERS) -fno-sanitize=pointer-overflow -fsanitize=fuzzer-no-link

.PHONY: fuzz fuzz-seeds fuzz-programs
fuzz:
	@tools/packages install build cross-arm64 fuzz
	@$(MAKE) -s $(JOBS) BUILD=build/fuzz CC=clang CFLAGS='$(FUZZ_FLAGS)' fuzz-programs
	@$(MAKE) -s -k $(JOBS) $(FUZZ_TARGETS:%=fuzz/%)

fuzz-programs: $(FUZZ_TARGETS:%=$(BUILD)/bin/fuzz_%)

$(BUILD)/bin/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/fuzzing.o \
                     $(BUILD)/obj/tests/unit/support/agreement.o \
                     $(BUILD)/lib/capture.a $(BUILD)/lib/decode.a $(SHARED_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(DECODE_LIBS) -o $@

fuzz-seeds:
	tests/fuzz/make-seeds build/fuzz/corpus

fuzz/%: fuzz-seeds
	@build/fuzz/bin/fuzz_$* build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
	    -max_len=16384 -artifact_prefix=build/fuzz/$*- 2> build/fuzz/$*.log \
	    || { tail -n 60 build/fuzz/$*.log >&2; exit 1; }
	@echo "$*: $$(tail -n 1 build/fuzz/$*.log)"
