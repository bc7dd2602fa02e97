#include "snapshot/recording.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static void add_own_root(struct cst_recording *rec)
{
    char *folder = cst_copy(rec->path ? rec->path : ".");
    char *name = (char *)basename(folder);

    if (!strcmp(name, "snapshot.ini"))
        memcpy(name, ".", sizeof ".");
    CST_APPEND(rec->roots, cst_keep(rec, folder));
    free(folder);
}

struct cst_recording *cst_recording_new(const char *path, const char *format)
{
    struct cst_recording *rec = cst_alloc(1, sizeof *rec);

    rec->path = cst_keep(rec, path);
    rec->format = cst_keep(rec, format);
    rec->supplied = cst_add_space(rec);
    rec->kernel = cst_add_space(rec);
    add_own_root(rec);
    return rec;
}

#define FREE_WITH_ITEMS(list)                                                                      \
    do {                                                                                           \
        CST_EACH (item, list)                                                                      \
            free(*item);                                                                           \
        free((list).at);                                                                           \
    } while (0)

void cst_recording_free(struct cst_recording *rec)
{
    if (!rec)
        return;
    CST_EACH (buffer, rec->buffers)
        free((*buffer)->segments.at);
    CST_EACH (space, rec->spaces)
        free((*space)->mappings.at);
    CST_EACH (image, rec->images)
        free((*image)->symbols.at);
    FREE_WITH_ITEMS(rec->buffers);
    FREE_WITH_ITEMS(rec->sources);
    FREE_WITH_ITEMS(rec->images);
    FREE_WITH_ITEMS(rec->spaces);
    FREE_WITH_ITEMS(rec->threads);
    FREE_WITH_ITEMS(rec->adopted);
    CST_EACH (fd, rec->memory_files)
        close(*fd);
    free(rec->memory_files.at);
    free(rec->switches.at);
    free(rec->symbols.at);
    free(rec->facts.at);
    free(rec->description_files.at);
    free(rec->roots.at);
    free(rec->problems.at);
    free(rec->filter.ranges.at);
    cst_table_free_all(&rec->texts);
    if (rec->scratch)
        rec->close_scratch(rec->scratch);
    free(rec);
}

const char *cst_keep(struct cst_recording *rec, const char *text)
{
    if (!text)
        return NULL;
    for (uint64_t hash = cst_hash_text(text), n = 0;; n++) {
        char *kept = cst_table_get(&rec->texts, hash, n);

        if (!kept) {
            kept = cst_copy(text);
            cst_table_put(&rec->texts, hash, n, kept);
        }
        if (!strcmp(kept, text))
            return kept;
    }
}

void cst_adopt(struct cst_recording *rec, void *memory)
{
    CST_APPEND(rec->adopted, memory);
}

struct cst_buffer *cst_add_buffer(struct cst_recording *rec, const char *name,
                                  enum cst_framing framing)
{
    struct cst_buffer *buffer = cst_alloc(1, sizeof *buffer);

    buffer->index = rec->buffers.count;
    buffer->name = cst_keep(rec, name);
    buffer->framing = framing;
    return CST_APPEND(rec->buffers, buffer);
}

struct cst_source *cst_add_source(struct cst_recording *rec, const char *name,
                                  enum cst_protocol protocol, struct cst_buffer *buffer)
{
    struct cst_source *source = cst_alloc(1, sizeof *source);

    source->index = rec->sources.count;
    source->name = cst_keep(rec, name);
    source->protocol = protocol;
    source->buffer = buffer;
    source->cpu = -1;
    return CST_APPEND(rec->sources, source);
}

struct cst_image *cst_add_image(struct cst_recording *rec, const char *name, const char *path)
{
    struct cst_image *image = cst_alloc(1, sizeof *image);

    image->index = rec->images.count;
    image->name = cst_keep(rec, name);
    image->path = cst_keep(rec, path);
    return CST_APPEND(rec->images, image);
}

struct cst_space *cst_add_space(struct cst_recording *rec)
{
    struct cst_space *space = cst_alloc(1, sizeof *space);

    space->index = rec->spaces.count;
    return CST_APPEND(rec->spaces, space);
}

struct cst_thread *cst_add_thread(struct cst_recording *rec, int32_t pid, int32_t tid,
                                  const char *name)
{
    struct cst_thread *thread = cst_alloc(1, sizeof *thread);

    thread->index = rec->threads.count;
    thread->pid = pid;
    thread->tid = tid;
    thread->name = cst_keep(rec, name);
    return CST_APPEND(rec->threads, thread);
}

void cst_add_image_symbol(struct cst_recording *rec, struct cst_image *image, uint64_t offset,
                          uint64_t size, const char *name)
{
    CST_APPEND(image->symbols, (struct cst_image_symbol){ offset, size, cst_keep(rec, name) });
}

void cst_add_fact(struct cst_recording *rec, const char *name, const char *value)
{
    CST_APPEND(rec->facts, (struct cst_fact){ cst_keep(rec, name), cst_keep(rec, value) });
}

static void add_problem(struct cst_recording *rec, enum cst_problem_code code, const char *format,
                        va_list args)
{
    char text[2048];

    vsnprintf(text, sizeof text, format, args);

    size_t texts_before = rec->texts.used;
    struct cst_problem problem = { code, cst_keep(rec, text) };

    if (rec->texts.used == texts_before)
        CST_EACH (known, rec->problems)
            if (known->code == code && known->message == problem.message)
                return;
    CST_APPEND(rec->problems, problem);
}

void cst_add_problem(struct cst_recording *rec, enum cst_problem_code code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_problem(rec, code, format, args);
    va_end(args);
}

void cst_add_loss(struct cst_recording *rec, const char *format, ...)
{
    va_list args;

    rec->losses++;
    va_start(args, format);
    add_problem(rec, rec->lossless ? CST_PROBLEM_LOST_TRACE : CST_PROBLEM_INCOMPLETE_CAPTURE,
                format, args);
    va_end(args);
}

struct cst_segment *cst_add_segment(struct cst_recording *rec, struct cst_buffer *buffer,
                                    const char *path, uint64_t offset, uint64_t size)
{
    struct cst_segment segment = {
        .path = cst_keep(rec, path), .offset = offset, .size = size, .made = CST_ALWAYS, .tid = -1
    };

    CST_APPEND(buffer->segments, segment);
    return &buffer->segments.at[buffer->segments.count - 1];
}

struct cst_mapping *cst_add_mapping(struct cst_space *space, struct cst_image *image,
                                    uint64_t start, uint64_t end, uint64_t offset)
{
    CST_APPEND(space->mappings, (struct cst_mapping){ start, end, offset, image, CST_ALWAYS,
                                                      .seen_in = CST_IN_ANY });
    return &space->mappings.at[space->mappings.count - 1];
}

uint64_t cst_buffer_size(const struct cst_buffer *buffer)
{
    uint64_t size = 0;

    CST_EACH (segment, buffer->segments)
        size += segment->size;
    return size;
}

uint64_t cst_clock_time(const struct cst_clock *clock, uint64_t ticks)
{
    uint64_t origin = clock->tied ? clock->ticks : 0, start = clock->tied ? clock->time : 0;
    uint64_t apart = ticks < origin ? origin - ticks : ticks - origin;
    unsigned scale = clock->frequency >> 34 ? 8 : 0; /* a scaled counter ticks at many GHz */
    uint64_t ns = apart / clock->frequency * 1000000000U +
                  (apart % clock->frequency >> scale) * 1000000000U / (clock->frequency >> scale);

    return ticks < origin ? start - CST_MIN(start, ns) : start + ns;
}

const char *cst_protocol_name(enum cst_protocol protocol)
{
    static const char *const names[] = { "ETMv4", "ETE", "ETMv3", "PTM", "STM", "ITM" };

    return names[protocol];
}

const char *cst_register_name(enum cst_register reg)
{
    static const char *const names[] = {
        "TRCCONFIGR", "TRCTRACEIDR",   "TRCIDR0",    "TRCIDR1",  "TRCIDR2",
        "TRCIDR8",    "TRCIDR9",       "TRCIDR10",   "TRCIDR11", "TRCIDR12",
        "TRCIDR13",   "TRCAUTHSTATUS", "TRCDEVARCH", "ETMCR",    "ETMCCER",
        "ETMIDR",     "ETMTRACEIDR",   "STMTCSR",    "ITMTCR",
    };

    return names[reg];
}

const char *cst_fact(const struct cst_recording *rec, const char *name)
{
    const char *value = NULL;

    CST_EACH (fact, rec->facts)
        if (fact->name && !strcmp(fact->name, name))
            value = fact->value;
    return value;
}

bool cst_has_problem(const struct cst_recording *rec, enum cst_problem_code code)
{
    CST_EACH (problem, rec->problems)
        if (problem->code == code)
            return true;
    return false;
}
