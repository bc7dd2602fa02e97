/* Where KPTI's entry trampoline is mapped. No file says, but the code that jumps to it does. */
#ifndef CST_CAPTURE_KERNEL_TRAMPOLINE_H
#define CST_CAPTURE_KERNEL_TRAMPOLINE_H

#include <stdint.h>

#define CST_TRAMPOLINE_NAME "[trampoline]"

enum {
    CST_RETURN_PATH_SIZE = 1024
};

/*
 * `code` is that much of the kernel from ret_to_user on. `exit_offset` is where tramp_exit lies in
 * the trampoline, or 0 on a kernel without that symbol. Returns 0 if KPTI is off.
 */
uint64_t cst_trampoline_alias(const uint8_t *code, uint64_t exit_offset);

#endif
