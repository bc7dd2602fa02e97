# make check                      all tests; PYTEST_FLAGS='-k lossless' picks some
# make check-sanitized            the same under ASan and UBSan
# make captures                   only boots the virtual board, for both of those
# make check-threads              the tests of threaded code under ThreadSanitizer
# make lint [FILES='a.c folder']  format, warnings, clang-tidy, includes, shellcheck and flake8
JOBS := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED := BUILD=build/sanitized STATIC_LIBS= CFLAGS='-O1 -g1 $(SANITIZERS)'
# The sanitizers misjudge the thread-local storage of a library that is loaded late, such as libdw.
export ASAN_OPTIONS := intercept_tls_get_addr=0
export TSAN_OPTIONS := intercept_tls_get_addr=0

.PHONY: captures sanitized thread-sanitized check check-sanitized check-threads test lint lint-files
check:
	@tools/packages install check
	@$(MAKE) -s $(JOBS) test

captures:
	@$(MAKE) -s $(JOBS) test PYTEST_FLAGS='--boot-only tests/end-to-end'

sanitized:
	@$(MAKE) -s $(JOBS) $(SANITIZED) all unit-tests

check-sanitized:
	@$(MAKE) -s $(JOBS) $(SANITIZED) PYTEST_ADDOPTS='-m "not tooling"' test

thread-sanitized:
	@$(MAKE) -s $(JOBS) BUILD=build/threads STATIC_LIBS= CFLAGS='-O0 -g1 -fsanitize=thread' \
	    all build/threads/tests/test_stretches build/threads/tests/test_library

# gcc 12's ThreadSanitizer cannot start under the wide address randomisation of newer kernels.
check-threads: thread-sanitized
	setarch -R build/threads/tests/test_stretches --threads
	setarch -R build/threads/tests/test_library
	CST_BUILD=build/threads setarch -R /usr/bin/python3 -m pytest \
	    tests/end-to-end/test_stacks.py tests/end-to-end/test_source.py \
	    -k 'any_number_of_threads and (profile and whole or coverage)'

# Some tests run make themselves, as a user would.
test: all unit-tests
	@env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u CFLAGS CST_BUILD=$(BUILD) \
	    UBSAN_OPTIONS=print_stacktrace=1 /usr/bin/python3 -m pytest $(PYTEST_FLAGS)

lint:
	@tools/packages install build cross-arm64 lint
	@$(MAKE) -s -k -Otarget $(JOBS) lint-files

ifeq ($(MAKECMDGOALS),lint-files)
LINTED := $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(FILES)))
starting_with = $(shell awk 'FNR == 1 { if (/$1/) print FILENAME; nextfile }' /dev/null $(LINTED))
C_FILES := $(filter %.c %.h,$(LINTED))
SHELL_FILES := $(sort $(filter %.sh,$(LINTED)) $(call starting_with,^#!.*sh$$))
PYTHON_FILES := $(sort $(filter %.py,$(LINTED)) $(call starting_with,^#!.*python))

.PHONY: lint-format lint-includes lint-shell lint-python
lint-files: $(if $(C_FILES),lint-format lint-includes) $(if $(SHELL_FILES),lint-shell) \
            $(if $(PYTHON_FILES),lint-python) $(addprefix lint/,$(filter %.c,$(C_FILES)))
lint-format:
	clang-format --dry-run -Werror $(C_FILES)
lint-includes:
	tools/check-includes $(C_FILES)
lint-shell:
	shellcheck -x $(SHELL_FILES)
lint-python:
	/usr/bin/python3 -m flake8 $(PYTHON_FILES)

# How far clang-tidy's analyzer follows each function. Its own 225000 take eight times as long.
ANALYZER_STEPS ?= 20000

# Workloads are built for the board, and firmware for a 32-bit core.
is_workload = $(findstring /programs/,$1)$(filter examples/%,$1)
lint/%: TRIPLET = $(if $(findstring /programs/firmware/,$*),arm-linux-gnueabihf,aarch64-linux-gnu)
lint/%: TARGET = $(if $(call is_workload,$*),--target=$(TRIPLET))
lint/tests/end-to-end/programs/firmware/%: PROJECT_FLAGS += -mfloat-abi=soft -march=armv7-a
lint/%: %
	$(if $(TARGET),$(TRIPLET)-)gcc $(PROJECT_FLAGS) -Werror -fsyntax-only $<
	clang-tidy --quiet $< -- $(TARGET) $(PROJECT_FLAGS) -Werror -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)
endif
