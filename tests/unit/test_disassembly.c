/* The expected text is objdump's, but for how a few operands are spelt. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <capstone/capstone.h>
#include <cmocka.h>

#include "decode/program/disassembly/disassembly.h"

static void test_instructions_have_their_usual_names(void **state)
{
    static const struct {
        enum cst_isa isa;
        uint32_t word;
        const char *text;
    } cases[] = {
        { CST_A64, 0x52800020, "mov   w0, #0x1" },
        { CST_A64, 0xd2a00201, "mov   x1, #0x100000" },
        { CST_A64, 0x12800000, "mov   w0, #0xffffffff" },
        { CST_A64, 0xb200c3e2, "mov   x2, #0x101010101010101" },
        { CST_A64, 0x54000043, "b.cc  0x1008" },
        { CST_A64, 0xf8400821, "ldtr  x1, [x1]" },
        { CST_A64, 0x38401842, "ldtrb w2, [x2, #1]" },
        { CST_A64, 0x4e181c81, "mov   v1.d[1], x4" },
        { CST_A64, 0x6f20a400, "uxtl2 v0.2d, v0.4s" },
        { CST_A64, 0xd52b773f, "gcspopm" },
#if CS_API_MAJOR >= 5
        { CST_A64, 0x25221fe1, "whilelo p1.b, xzr, x2" },
#endif
        { CST_T32, 0xf044c803, "wls   lr, r4, 0x100a" },
        { CST_T32, 0xf00fc803, "le    lr, 0xffe" },
        { CST_T32, 0xf01fc803, "letp  lr, 0xffe" },
        { CST_T32, 0xf022e001, "dlstp.32 lr, r2" },
        { CST_T32, 0xf00fe001, "lctp" },
        { CST_T32, 0xea518002, "csel  r0, r1, r2, eq" },
        { CST_T32, 0xea5f901f, "cset  r0, eq" },
        { CST_T32, 0xea5011cf, "lsll  r0, r1, #7" },
    };
    struct cst_recording *rec = cst_recording_new("none", "raw");
    struct cst_symbols *symbols = cst_symbols_open(rec);
    struct cst_disassembler *disassembler = cst_disassembler_open(symbols);

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        uint32_t word =
            cases[i].isa == CST_T32 ? cases[i].word << 16 | cases[i].word >> 16 : cases[i].word;
        uint8_t bytes[] = { (uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16),
                            (uint8_t)(word >> 24) };
        char text[CST_ASSEMBLY_SIZE];

        cst_disassemble(disassembler, NULL, cases[i].isa, bytes, 0x1000, text);
        assert_string_equal(text, cases[i].text);
    }
    cst_disassembler_close(disassembler);
    cst_symbols_close(symbols);
    cst_recording_free(rec);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(
        test_instructions_have_their_usual_names) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
