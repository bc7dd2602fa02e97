.PHONY: demo example
demo:
	@tools/packages install build
	@tools/packages install board || true
	@$(MAKE) -s $(JOBS) all
	@tools/demo $(BUILD)

# Captures examples/snapshot anew.
example:
	tests/virtual-board/capture-example examples/snapshot
