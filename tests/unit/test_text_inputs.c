/* .ini files, symbol lists and maps files, as people save them. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "snapshot/ini.h"
#include "snapshot/maps.h"
#include "snapshot/symbol_list.h"

/* A result that starts with ":" is part of a message. */
struct text_case {
    const char *name, *text, *result;
};

typedef int describer(const char *path, FILE *out, struct cst_error *err);

static void check(const struct text_case *cases, size_t count, describer *describe)
{
    for (const struct text_case *each = cases; each < cases + count; each++) {
        int fd = memfd_create("text", 0);
        char path[32], got[256] = "";
        FILE *out = fmemopen(got, sizeof got, "w");
        struct cst_error err = { "" };

        assert_int_equal(write(fd, each->text, strlen(each->text)), strlen(each->text));
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

        int result = describe(path, out, &err);

        fclose(out);
        close(fd);
        if (*each->result == ':' ? result == 0 || !strstr(err.message, each->result)
                                 : result < 0 || strcmp(got, each->result) != 0)
            fail_msg("%s: got \"%s%s\", not \"%s\"", each->name, got, err.message, each->result);
    }
}

static int describe_ini(const char *path, FILE *out, struct cst_error *err)
{
    struct cst_ini *ini = cst_ini_read(path, err);
    const char *value;
    int result = 0;

    if (!ini)
        return -1;
    CST_EACH (section, ini->sections) {
        fprintf(out, "[%s]", (*section)->name);
        CST_EACH (entry, (*section)->entries) {
            fprintf(out, "%u:%s=%s|", entry->line, entry->key, entry->value);
            result |= cst_ini_text(*section, entry->key, &value, err);
        }
    }
    cst_ini_free(ini);
    return result < 0 ? -1 : 0;
}

static void test_ini(void **state)
{
    static const struct text_case cases[] = {
        { "clean", "[a]\nKey=Value\n", "[a]2:Key=Value|" },
        { "BOM and CRLF", "\xef\xbb\xbf[a]\r\n\r\nk=v\r\n", "[a]3:k=v|" },
        { "CR alone", "[a]\r\rk=v", "[a]3:k=v|" },
        { "spaces and comments", " [ a ] ; x\n# y\n\tk = v w ; z\n", "[a]3:k=v w|" },
        { "quotes", "[a]\nk=\"x;y\"\n", "[a]2:k=x;y|" },
        { "final backslash", "[a]\nk=x\\\n; c:\\\nl=y\n", "[a]2:k=x\\|4:l=y|" },
        { "register key", "[a]\nR(id:0x4,size:64)=1\n", "[a]2:R(id:0x4,size:64)=1|" },
        { "empty value", "[a]\nk=\nl= ; none\n", "[a]2:k=|3:l=|" },
        { "repeated section", "[a]\nk=1\n[b]\n[A]\nl=2\n", "[a]2:k=1|5:l=2|[b]" },
        { "repeated dump", "[dump]\nk=1\n[dump]\nk=2\n", "[dump]2:k=1|[dump]4:k=2|" },
        { "one number twice", "[a]\nk=0x10\nK=16\n", "[a]2:k=0x10|3:K=16|" },
        { "two values", "[a]\nk=1\nk=2\n", ":3: k has another value on line 2" },
        { "no equals sign", "[a]\nk: v\n", ":2: expected KEY=VALUE" },
        { "no section", "k=v\n", ":1: \"k=v\" needs a [SECTION]" },
        { "open heading", "\n[a\n", ":2: a section's heading" },
    };

    (void)state;
    check(cases, CST_LENGTH(cases), describe_ini);
}

static void test_ini_beyond_iniparsers_limits(void **state)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct cst_error err;
    const char *value = "";
    uint64_t number = 0;

    (void)state;
    fprintf(out, "[a]\nlong=%05000d ; note\n", 7);
    for (unsigned i = 0; i < 1000; i++)
        fprintf(out, "key%u=0xFFFFFFC0%08X\n", i, i);
    fclose(out);

    struct cst_ini *ini = cst_ini_parse("made", text, size, &err);

    assert_non_null(ini);
    assert_int_equal(cst_ini_text(cst_ini_section(ini, "A"), "long", &value, &err), 1);
    assert_int_equal(strlen(value), 5000);
    assert_int_equal(cst_ini_number(cst_ini_section(ini, "a"), "KEY999", &number, &err), 1);
    assert_int_equal(number, 0xffffffc000000000 + 999);
    cst_ini_free(ini);
    free(text);
}

static int describe_symbols(const char *path, FILE *out, struct cst_error *err)
{
    struct cst_recording *rec = cst_recording_new("", "");
    int result = cst_symbol_list_read(rec, path, err);

    CST_EACH (symbol, rec->symbols)
        fprintf(out, "%" PRIx64 ",%c,%s,%s|", symbol->address, symbol->type, symbol->name,
                symbol->module ? symbol->module : "");
    CST_EACH (problem, rec->problems)
        fputs(strstr(problem->message, "kptr_restrict") ? "hidden" : "empty", out);
    cst_recording_free(rec);
    return result;
}

static void test_symbol_lists(void **state)
{
    static const struct text_case cases[] = {
        { "kallsyms", "ffff800080010000 T _stext\nffff80007a000000 t f\t[dummy]\n",
          "ffff800080010000,T,_stext,|ffff80007a000000,t,f,dummy|" },
        { "typed", "# mine\r\n 0xABC  T   main  # entry\r\n", "abc,T,main,|" },
        { "nm", "         U puts\n00001000 00000010 T main\n", "1000,T,main,|" },
        { "demangled", "10 T f(int, char [4])\n", "10,T,f(int, char [4]),|" },
        { "hidden", "0000000000000000 T _stext\n0000000000000000 t f\n", "hidden" },
        { "hidden, in words", "          (null) T _stext\n", "hidden" },
        { "empty", "\n", "empty" },
        { "a prompt", "10 T a\nroot@juno:~# \n", ":2: expected \"ADDRESS TYPE NAME\"" },
        { "too long an address", "1ffff800080010000 T a\n", ":1: expected" },
    };

    (void)state;
    check(cases, CST_LENGTH(cases), describe_symbols);
}

static int describe_maps(const char *path, FILE *out, struct cst_error *err)
{
    struct cst_maps maps;
    int result = cst_maps_read(&maps, path, err);

    CST_EACH (entry, maps.entries)
        fprintf(out, "%" PRIx64 "-%" PRIx64 "+%" PRIx64 "%s%s,%s|", entry->start, entry->end,
                entry->offset, entry->executable ? "x" : "", entry->deleted ? "d" : "",
                entry->name);
    cst_maps_free(&maps);
    return result;
}

static void test_maps(void **state)
{
    static const struct text_case cases[] = {
        { "plain", "1000-2000 r-xp 00003000 fe:01 12    /bin/a\n3000-4000 rw-p 0 00:00 0 \n",
          "1000-2000+3000x,/bin/a|3000-4000+0,|" },
        { "spaces in a path", "A000-B000 r-xp 0 0:1 2 /a b #1 (deleted)\r\n",
          "a000-b000+0xd,/a b #1|" },
        { "smaps", "1000-2000 r-xp 0 0:0 0 [vdso]\nSize:  4 kB\nVmFlags: rd ex\n",
          "1000-2000+0x,[vdso]|" },
        { "backwards", "2000-1000 r-xp 0 0:0 0\n", ":1: expected \"START-END" },
        { "cut short", "1000-2000 r-xp 0 0:0 0\n3000-4000 r-\n", ":2: expected" },
    };

    (void)state;
    check(cases, CST_LENGTH(cases), describe_maps);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ini),
        cmocka_unit_test(test_ini_beyond_iniparsers_limits),
        cmocka_unit_test(test_symbol_lists),
        cmocka_unit_test(test_maps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
