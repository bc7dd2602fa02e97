BENCH_TOOLS := $(patsubst tests/bench/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/*.c))

.PHONY: bench bench-tools
bench-tools: $(BENCH_TOOLS)

# BENCH_FLAGS picks parts, such as BENCH_FLAGS='info list'.
bench:
	@tools/packages install check bench
	@$(MAKE) -s $(JOBS) all bench-tools
	CST_BUILD=$(BUILD) PYTHONPATH=tests /usr/bin/python3 -m bench.run $(BENCH_FLAGS)

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/lib/tests/unit/support.a \
                  $(BUILD)/lib/decode.a $(SHARED_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -lcmocka -ldw $(DECODE_LIBS) -o $@
