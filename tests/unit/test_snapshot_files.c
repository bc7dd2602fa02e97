/* A snapshot gives back the whole recording that was written, now and from version 1. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "common/file.h"
#include "common/staging.h"
#include "snapshot/directory.h"

#define VERSION_1 "tests/fixtures/snapshot-v1"

static const char *put_file(struct cst_recording *rec, const char *dir, const char *name,
                            const void *bytes, size_t size)
{
    char *path = cst_format("%s/%s", dir, name);
    const char *kept = cst_keep(rec, path);
    FILE *file = fopen(path, "w");

    free(path);
    assert_non_null(file);
    fwrite(bytes, 1, size, file);
    fclose(file);
    return kept;
}

/* Threads 100 and 200 each go round a loop of their own at 0x400000, two and four times. */
static void add_trace(struct cst_recording *rec, const char *dir, struct cst_space *dumps)
{
#define SYNC "\0\0\0\0\0\0\0\0\0\0\0\x80\x01\x00\x04"
#define AT_400000_AS(tid) "\x85\x00\x00\x40\x00\x00\x00\x00\x00\xb0" tid "\0\0\0"
    static const char first[] = "skip" SYNC AT_400000_AS("\x64") "\xf7\xf7";
    static const char second[] = SYNC AT_400000_AS("\xc8") "\xf7\xf7\xf7\xf7";
    struct cst_buffer *buffer = cst_add_buffer(rec, "trbe [0]", CST_FRAMING_NONE);
    struct cst_source *source = cst_add_source(rec, "etm;3", CST_ETMV4, buffer);
    struct cst_segment *segment = cst_add_segment(
        rec, buffer, put_file(rec, dir, "first", first, sizeof first - 1), 4, sizeof first - 5);

    segment->made = (struct cst_span){ 1000, 2000 };
    segment->wrapped = true;
    segment = cst_add_segment(rec, buffer, put_file(rec, dir, "second", second, sizeof second - 1),
                              0, sizeof second - 1);
    segment->made.from = 2000;
    segment->tid = 200;
    segment->truncated = true;
    source->regs[CST_TRCCONFIGR] = 0x41;
    source->regs[CST_TRCTRACEIDR] = source->trace_id = 0x16;
    source->regs[CST_TRCIDR0] = 0x28000ea1;
    source->regs[CST_TRCIDR1] = 0x4100f403;
    source->regs[CST_TRCIDR2] = 0x488;
    source->regs_assumed = true;
    source->cpu = 3;
    source->core_type = "Neoverse-N1";
    source->tid_carrier = CST_TID_IN_CONTEXT_ID;
    source->dumps = dumps;

    source = cst_add_source(rec, "stm", CST_STM, cst_add_buffer(rec, "tpiu", CST_FRAMING_PORT));
    source->trace_id = 0x20;
    source->regs[CST_STMTCSR] = 0x200005;
}

static struct cst_recording *make_recording(const char *dir)
{
    static const uint32_t three[] = { 0xd503201f, 0xd503201f, 0x17fffffe }; /* nop, nop, b */
    static const uint32_t two[] = { 0xd503201f, 0x17ffffff };
    struct cst_recording *rec = cst_recording_new(dir, "snapshot");
    struct cst_image *a =
        cst_add_image(rec, "/bin/loop", put_file(rec, dir, "a", three, sizeof three));
    struct cst_image *b = cst_add_image(rec, "/opt/loop", put_file(rec, dir, "b", two, sizeof two));
    struct cst_image *absent = cst_add_image(rec, "/lib/gone.so", NULL);
    struct cst_space *parent = cst_add_space(rec), *child = cst_add_space(rec),
                     *dumps = cst_add_space(rec);
    struct cst_thread *thread = cst_add_thread(rec, 100, 100, "caf\xe9");

    absent->build_id = "0123456789abcdef";
    b->evidence = "it fits";
    b->elf_path = a->path;
    b->elf_bias = 0xffff000000000000;
    cst_add_mapping(parent, a, 0x400000, 0x401000, 0);
    cst_add_mapping(parent, absent, 0x500000, 0x501000, 0x2000)->life =
        (struct cst_span){ 5, 1500 };
    cst_add_mapping(child, b, 0x400000, 0x401000, 0);
    cst_add_mapping(rec->kernel, a, 0xffff800080010000, 0xffff800080010008, 4);
    cst_add_mapping(rec->supplied, b, 0x1000, 0x1008, 0)->seen_in = CST_IN_EL3 | CST_IN_ROOT;
    cst_add_mapping(dumps, a, 0x2000, 0x2008, 4)->seen_in = CST_IN_EL1_SECURE;
    child->parent = cst_add_space(rec)->parent = parent;
    child->entry = 0x400000;
    thread->space = parent;
    thread->targeted = true;
    thread = cst_add_thread(rec, 199, 200, "other");
    thread->space = child;
    thread->born = 10;
    thread->by_exec = thread->targeted = true;
    cst_add_thread(rec, 2, 2, NULL);
    CST_APPEND(rec->switches, (struct cst_switch){ 900, 3, 100 });
    CST_APPEND(rec->switches, (struct cst_switch){ 2000, 3, -1 });
    CST_APPEND(rec->symbols, (struct cst_listed_symbol){ 0xffff800080010000, "_stext", NULL, 'T' });
    CST_APPEND(rec->symbols, (struct cst_listed_symbol){ 0xffff80007a000000, "f", "dummy", 't' });
    cst_add_fact(rec, "command", "loop \"x\"\n");
    cst_add_problem(rec, CST_PROBLEM_INCOMPLETE_CAPTURE, "an example");
    rec->clock = (struct cst_clock){ 50000000, true, 0xf000000000000000, 1000, 40 };
    add_trace(rec, dir, dumps);
    return rec;
}

static const char *shown(const char *text)
{
    return text ? text : "-";
}

static void describe_bytes(FILE *out, const char *path, uint64_t offset, uint64_t size)
{
    struct cst_bytes bytes = { 0 };
    struct cst_error err;

    assert_true(!path || cst_file_map(path, &bytes, &err) == 0);
    for (uint64_t i = offset; i < bytes.size && i - offset < size; i++)
        fprintf(out, "%02x", bytes.at[i]);
    fputc('\n', out);
    cst_file_unmap(&bytes);
}

/* A space is described by its content, since spaces may be numbered anew. */
static void describe_space(FILE *out, const struct cst_space *space)
{
    for (; space; space = space->parent) {
        fprintf(out, " space %" PRIu64 " %" PRIx64 "\n", space->forked_at, space->entry);
        CST_EACH (m, space->mappings)
            fprintf(out, "  %" PRIx64 " %" PRIx64 " %" PRIx64 " %zu %" PRIu64 " %" PRIu64 " %x\n",
                    m->start, m->end, m->offset, m->image->index, m->life.from, m->life.until,
                    m->seen_in);
    }
}

static void describe_trace(FILE *out, const struct cst_recording *rec)
{
    CST_EACH (buffer, rec->buffers) {
        fprintf(out, "buffer %s %d\n", (*buffer)->name, (*buffer)->framing);
        CST_EACH (s, (*buffer)->segments) {
            fprintf(out, " %" PRIu64 " %" PRIu64 " %d %d%d%d ", s->made.from, s->made.until, s->tid,
                    s->continues, s->wrapped, s->truncated);
            describe_bytes(out, s->path, s->offset, s->size);
        }
    }
    CST_EACH (item, rec->sources) {
        const struct cst_source *s = *item;

        fprintf(out, "source %s %d %d %x %zu %d %s %d", s->name, s->protocol, s->regs_assumed,
                s->trace_id, s->buffer->index, s->cpu, shown(s->core_type), s->tid_carrier);
        for (size_t i = 0; i < CST_REGISTER_COUNT; i++)
            fprintf(out, " %x", s->regs[i]);
        describe_space(out, s->dumps);
    }
}

/* Frees `rec`; the caller frees the result. */
static char *describe(struct cst_recording *rec)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    describe_trace(out, rec);
    CST_EACH (i, rec->images) {
        fprintf(out, "image %s %s %s %" PRIx64 " ", (*i)->name, shown((*i)->build_id),
                shown((*i)->evidence), (*i)->elf_bias);
        describe_bytes(out, (*i)->path, 0, UINT64_MAX);
        describe_bytes(out, (*i)->elf_path, 0, UINT64_MAX);
    }
    describe_space(out, rec->supplied);
    describe_space(out, rec->kernel);
    CST_EACH (t, rec->threads) {
        fprintf(out, "thread %d %d %s %" PRIu64 " %d%d\n", (*t)->pid, (*t)->tid, shown((*t)->name),
                (*t)->born, (*t)->by_exec, (*t)->targeted);
        describe_space(out, (*t)->space);
    }
    CST_EACH (s, rec->switches)
        fprintf(out, "switch %" PRIu64 " %d %d\n", s->time, s->cpu, s->tid);
    CST_EACH (s, rec->symbols)
        fprintf(out, "symbol %" PRIx64 " %s %s %c\n", s->address, s->name, shown(s->module),
                s->type);
    CST_EACH (fact, rec->facts)
        fprintf(out, "fact %s %s\n", fact->name, fact->value);
    CST_EACH (problem, rec->problems)
        fprintf(out, "problem %d %s\n", problem->code, problem->message);
    fprintf(out, "clock %" PRIu64 " %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %d\n",
            rec->clock.frequency, rec->clock.tied, rec->clock.ticks, rec->clock.time,
            rec->clock.slack, rec->lossless);
    fclose(out);
    cst_recording_free(rec);
    return text;
}

static struct cst_staging *scratch(void)
{
    struct cst_error err;
    struct cst_staging *staging = cst_staging_begin(P_tmpdir "/cs-toolkit-unit", NULL, &err);

    assert_non_null(staging);
    return staging;
}

/* Frees `made`. */
static void assert_reads_as(const char *dir, struct cst_recording *made)
{
    struct cst_error err;
    struct cst_recording *read = cst_snapshot_read(dir, &err);

    if (!read) {
        fail_msg("%s", err.message);
        return;
    }

    char *got = describe(read), *expected = describe(made);

    assert_string_equal(got, expected);
    free(got);
    free(expected);
}

static void test_written_recording_reads_back(void **state)
{
    struct cst_staging *inputs = scratch(), *snapshot = scratch();
    struct cst_recording *rec = make_recording(inputs->path);
    struct cst_error err;

    (void)state;
    rec->lossless = true;
    rec->threads.at[1]->space->forked_at = 7;
    rec->buffers.at[0]->segments.at[1].continues = true;
    assert_int_equal(cst_snapshot_write(rec, snapshot->path, &err), 0);
    assert_reads_as(snapshot->path, rec);
    cst_staging_abandon(inputs);
    cst_staging_abandon(snapshot);
}

static void test_files_in_the_directory_stay_in_place(void **state)
{
    struct cst_staging *snapshot = scratch();
    struct cst_recording *rec = make_recording(snapshot->path);
    struct cst_error err;

    (void)state;
    rec->buffers.at[0]->segments.count = 1;
    assert_int_equal(cst_snapshot_write(rec, snapshot->path, &err), 0);

    struct cst_recording *read = cst_snapshot_read(snapshot->path, &err);

    assert_non_null(read);
    assert_string_equal(read->images.at[0]->path, rec->images.at[0]->path);
    assert_string_equal(read->buffers.at[0]->segments.at[0].path,
                        rec->buffers.at[0]->segments.at[0].path);
    cst_recording_free(read);
    assert_reads_as(snapshot->path, rec);
    cst_staging_abandon(snapshot);
}

/* The fixture is what the first release wrote. Never write it again. */
static void test_version_1_still_opens(void **state)
{
    struct cst_staging *inputs = scratch();

    (void)state;
    assert_reads_as(VERSION_1, make_recording(inputs->path));
    cst_staging_abandon(inputs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_written_recording_reads_back),
        cmocka_unit_test(test_files_in_the_directory_stay_in_place),
        cmocka_unit_test(test_version_1_still_opens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
