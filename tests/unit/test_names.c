#include <setjmp.h>
#include <stdarg.h>

#include "decode/program/disassembly/disassembly.h"

#include "decode/program/names/name.h"
#include "decode/program/names/spelling.h"
#include <cmocka.h>

static void test_instructions_are_shown_by_name(void **state)
{
    static const struct {
        enum cst_isa isa;
        uint32_t little_endian;
        const char *opcode, *text;
    } cases[] = {
        { CST_A64, 0xb9401fe0, "b9401fe0", "ldr   w0, [sp, #0x1c]" },
        { CST_A64, 0x54ffffeb, "54ffffeb", "b.lt  near+0x18" },
        { CST_A64, 0x54ffff0b, "54ffff0b", "b.lt  0xffc" }, /* the same but for its target */
        { CST_A64, 0x97fffff9, "97fffff9", "bl    near" },
        { CST_A64, 0x36180041, "36180041", "tbz   w1, #3, near+0x24" },
        { CST_A64, 0xb8e10002, "b8e10002", "ldaddal w1, w2, [x0]" },
        { CST_A64, 0x7861301f, "7861301f", "stsetlh w1, [x0]" },
        { CST_A64, 0xc8e0fc41, "c8e0fc41", "casal x0, x1, [x2]" },
        { CST_A64, 0x4860fc82, "4860fc82", "caspal x0, x1, x2, x3, [x4]" },
        { CST_A64, 0x382083e1, "382083e1", "swpb  w0, w1, [sp]" },
        { CST_A64, 0xf8bfc020, "f8bfc020", "ldapr x0, [x1]" },
        { CST_A64, 0xd503233f, "d503233f", "paciasp" },
        { CST_A64, 0xd503245f, "d503245f", "bti   c" },
        { CST_A64, 0xd65f0bff, "d65f0bff", "retaa" },
        { CST_A64, 0xd73f0c3f, "d73f0c3f", "blrab x1, sp" },
        { CST_A64, 0xf87ffc20, "f87ffc20", "ldraa x0, [x1, #-8]!" },
        { CST_A64, 0x02000000, "02000000", ".inst 0x02000000" }, /* unallocated */
        { CST_A32, 0xe12fff1e, "e12fff1e", "bx    lr" },
        { CST_A32, 0x1bfffff7, "1bfffff7", "blne  near" },
        { CST_A32, 0xe1910c9f, "e1910c9f", "lda   r0, [r1]" },
        { CST_T32, 0x4770, "4770", "bx    lr" },
        { CST_T32, 0xfff0f7ff, "f7ff fff0", "bl    near" },
        { CST_T32, 0x8010f3ef, "f3ef 8010", "mrs   r0, primask" },
        { CST_T32, 0xbf08, "bf08", "it    eq" },
        { CST_T32, 0x4608, "4608", "mov   r0, r1" }, /* it does not follow the IT */
    };
    struct cst_recording *rec = cst_recording_new("", "raw");

    (void)state;
    CST_APPEND(rec->symbols, (struct cst_listed_symbol){ 0x1000, "near", NULL, 'T' });

    struct cst_symbols *symbols = cst_symbols_open(rec);
    struct cst_disassembler *disassembler = cst_disassembler_open(symbols);

    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        const uint8_t *bytes = (const uint8_t *)&cases[i].little_endian;
        char opcode[CST_OPCODE_SIZE], text[CST_ASSEMBLY_SIZE];

        cst_show_opcode(cases[i].isa, bytes, opcode);
        cst_disassemble(disassembler, NULL, cases[i].isa, bytes, 0x101c, text);
        assert_string_equal(opcode, cases[i].opcode);
        assert_string_equal(text, cases[i].text);
    }
    cst_disassembler_close(disassembler);
    cst_symbols_close(symbols);
    cst_recording_free(rec);
}

static void test_a_symbol_list_names_only_the_code_that_it_covers(void **state)
{
    static const struct cst_listed_symbol listed[] = {
        { 0x3000, "_etext", NULL, 'T' },
        { 0x1000, "_stext", NULL, 'T' },
        { 0x1000, "__irqentry_text_start", NULL, 'T' },
        { 0x1000, "__do_softirq", NULL, 'T' },
        { 0x2000, "__write", NULL, 'T' },
        { 0x2000, "write", NULL, 'W' },
        { 0x2004, "$x", NULL, 't' },
        { 0x4000, "jiffies", NULL, 'D' },
        { 0x100000, "_ZN2ns4stepEi", "module", 't' },
        { 0x900000, "red\033[31m", NULL, 't' },
    };
    static const struct {
        uint64_t address;
        const char *place;
    } cases[] = {
        { 0xfff, "0xfff" },       { 0x1000, "__do_softirq" },   { 0x2008, "write+0x8" },
        { 0x3004, "0x3004" },     { 0x4000, "0x4000" },         { 0x100010, "ns::step+0x10" },
        { 0x800000, "0x800000" }, { 0x900000, "red\\x1b[31m" }, { 0xa00000, "0xa00000" },
    };
    struct cst_recording *rec = cst_recording_new("", "raw");
    char place[CST_PLACE_SIZE];

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(listed); i++)
        CST_APPEND(rec->symbols, listed[i]);

    struct cst_symbols *symbols = cst_symbols_open(rec);

    for (size_t i = 0; i < CST_LENGTH(cases); i++) {
        cst_name_place(symbols, NULL, cases[i].address, place);
        assert_string_equal(place, cases[i].place);
    }

    struct cst_name *alias = cst_name_open(symbols, "__write");

    assert_true(cst_name_fits(alias, cst_function_at(symbols, NULL, 0x2000, NULL), 0));
    cst_name_close(alias);
    cst_symbols_close(symbols);
    cst_recording_free(rec);
}

static void test_a_name_fits_as_people_type_it(void **state)
{
    static const char
        step[] = "_ZN3app4stepEPKc",
        parse[] = "_ZN3app6ParserIiE5parseEi", size[] = "_ZNKSt6vectorIiSaIiEE4sizeEv",
        take[] = "_Z4takeRKN3app5GuardEPc",
        rust[] = "_ZN44_$LT$app..Queue$u20$as$u20$app..Draining$GT$5drain17h0123456789abcdefE";
    static const struct {
        const char *typed, *symbol;
        enum cst_fit fit;
    } cases[] = {
        { "write", "write@@GLIBC_2.17", CST_FITS_EXACTLY },
        { "sort", "sort.isra.0", CST_FITS_EXACTLY },
        { "sort()", "sort", CST_FITS_IN_SHORT },
        { "::sort", "sort", CST_FITS_IN_SHORT },
        { "sort", "qsort", CST_NO_FIT },
        { "sor", "sort", CST_NO_FIT },
        { "*so?t", "qsort", CST_FITS_AS_GLOB },
        { step, step, CST_FITS_EXACTLY },
        { "app::step", step, CST_FITS_EXACTLY },
        { "app::step(char const*)", step, CST_FITS_EXACTLY },
        { "app::step(int)", "_ZN3app4stepEi.cold", CST_FITS_EXACTLY },
        { "step", step, CST_FITS_IN_SHORT },
        { "step(const char *)", step, CST_FITS_IN_SHORT },
        { "step()", step, CST_FITS_IN_SHORT },
        { "step(void)", step, CST_NO_FIT },
        { "step(int)", step, CST_NO_FIT },
        { "::step", step, CST_NO_FIT },
        { "pp::step", step, CST_NO_FIT },
        { "st*", step, CST_FITS_AS_GLOB },
        { "Parser::parse", parse, CST_FITS_IN_SHORT },
        { "Parser<int>::parse(int)", parse, CST_FITS_IN_SHORT },
        { "Parser<double>::parse", parse, CST_NO_FIT },
        { "vector::size() const", size, CST_FITS_IN_SHORT },
        { "size() volatile", size, CST_NO_FIT },
        { "take(const Guard &, char *)", take, CST_FITS_IN_SHORT },
        { "take(Guard &, char *)", take, CST_NO_FIT },
        { "~Guard", "_ZN3app5GuardD1Ev", CST_FITS_IN_SHORT },
        { "Guard", "_ZN3app5GuardD1Ev", CST_NO_FIT },
        { "operator()", "_ZN3app4LessclEii", CST_FITS_IN_SHORT },
        { "operator[]", "_ZN3app3MapixEi", CST_FITS_IN_SHORT },
        { "name", "_ZN3app4nameB5cxx11Ev", CST_FITS_IN_SHORT },
        { "hidden", "_ZN12_GLOBAL__N_16hiddenEv", CST_FITS_IN_SHORT },
        { "largest", "_Z7largestIiET_S0_", CST_FITS_IN_SHORT },
        { "drain", rust, CST_FITS_IN_SHORT },
        { "Queue::drain", rust, CST_FITS_IN_SHORT },
        { "run", "_RNvCs1234_3app3run", CST_FITS_IN_SHORT },
    };

    (void)state;
    for (size_t i = 0; i < CST_LENGTH(cases); i++)
        if (cst_fit_of(cases[i].typed, cases[i].symbol) != cases[i].fit)
            fail_msg("%s against %s", cases[i].typed, cases[i].symbol);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_instructions_are_shown_by_name),
        cmocka_unit_test(test_a_symbol_list_names_only_the_code_that_it_covers),
        cmocka_unit_test(test_a_name_fits_as_people_type_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
