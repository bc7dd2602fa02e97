# The board files are built into both programs, each as a string after the one before.
BOARD_FILES := $(sort $(wildcard board-configs/*.ini))

$(BUILD)/obj/snapshot/board.o: $(BOARD_FILES) board-configs
$(BUILD)/obj/snapshot/board.o: PROJECT_FLAGS += -DCST_BOARD_FILES='"$(BOARD_FILES)"'
