#include "decode/select/tracks.h"

#include "common/text.h"
#include "snapshot/config_bits.h"

void cst_tracks_start(struct cst_tracks *tracks, const struct cst_recording *rec)
{
    struct cst_table later_lives = { 0 };

    *tracks = (struct cst_tracks){ .rec = rec };
    tracks->final_lives = cst_alloc(rec->threads.count, sizeof *tracks->final_lives);
    for (size_t i = rec->threads.count; i--;) {
        struct cst_thread *life = rec->threads.at[i];
        const struct cst_thread *next = cst_table_get(&later_lives, (uint32_t)life->tid, 0);
        bool renamed =
            next && !next->by_exec && next->pid == life->pid && next->space == life->space;

        tracks->final_lives[i] = renamed ? tracks->final_lives[next->index] : life;
        cst_table_put(&later_lives, (uint32_t)life->tid, 0, life);
    }
    cst_table_free(&later_lives);
}

void cst_tracks_free(struct cst_tracks *tracks)
{
    cst_table_free_all(&tracks->by_tid);
    free(tracks->list.at);
    free(tracks->final_lives);
}

const struct cst_thread *cst_final_life(const struct cst_tracks *tracks,
                                        const struct cst_thread *thread)
{
    return thread ? tracks->final_lives[thread->index] : NULL;
}

int32_t cst_tid_of(const struct cst_context *context)
{
    if (context->tid >= 0)
        return context->tid;
    return context->has_context_id && context->context_id <= INT32_MAX
               ? (int32_t)context->context_id
               : -1;
}

bool cst_has_timestamps(const struct cst_source *source)
{
    if (cst_speaks_etm4(source->protocol))
        return source->regs[CST_TRCCONFIGR] & CST_CONFIGR_TIMESTAMPS;
    return source->regs[CST_ETMCR] & CST_ETMCR_TIMESTAMPS;
}

bool cst_is_in_order(const struct cst_source *source)
{
    const struct cst_buffer *buffer = source->buffer;

    return cst_has_timestamps(source) ||
           (buffer->segments.count && buffer->segments.at[0].tid >= 0);
}

struct cst_track *cst_track_of(struct cst_tracks *tracks, const struct cst_batch *batch)
{
    int32_t tid = cst_tid_of(&batch->context);
    /* Each CPU has an idle task of its own, and all of them have ID 0. */
    const struct cst_source *source =
        tid > 0 && cst_is_in_order(batch->source) ? NULL : batch->source;
    size_t known = tracks->by_tid.used;
    struct cst_track *track =
        cst_table_obtain(&tracks->by_tid, (uint32_t)tid, (uintptr_t)source, sizeof *track);
    const struct cst_thread *life = cst_final_life(tracks, batch->context.thread);

    if (tracks->by_tid.used > known) {
        *track = (struct cst_track){ tracks->list.count, -1, tid, source, NULL, 0, false };
        CST_APPEND(tracks->list, track);
    }
    if (life && life->index >= track->life) { /* a CPU that it has left still names an older one */
        track->life = life->index;
        track->pid = life->pid;
        track->name = life->name;
    }
    return track;
}

const struct cst_track *cst_find_track(const struct cst_tracks *tracks, int32_t tid,
                                       const struct cst_source *source)
{
    return cst_table_get(&tracks->by_tid, (uint32_t)tid, (uintptr_t)source);
}

char *cst_source_title(const struct cst_source *source)
{
    return source->cpu >= 0 ? cst_format("cpu %d", source->cpu) : cst_printable(source->name);
}

char *cst_track_title(const struct cst_track *track)
{
    if (track->tid < 0)
        return cst_source_title(track->source);

    char *name = cst_printable(track->name ? track->name : "thread");
    char *where = track->source ? cst_source_title(track->source) : NULL;
    char *title =
        cst_format("%s %d%s%s", name, track->tid, where ? " on " : "", where ? where : "");

    free(name);
    free(where);
    return title;
}
