#include "decode/analysis/diff/pairing.h"

/* Where a thread comes in the order of birth: its process among all, and it in that process. */
struct rank {
    uint32_t process, thread;
    uint32_t threads; /* of a process's first thread: how many the process has had */
};

static void rank_threads(struct cst_pairing *pairing, unsigned run)
{
    uint32_t processes = 0;

    CST_EACH (life, pairing->sides[run].paths.stacks->tracks->rec->threads) {
        if (!(*life)->targeted)
            continue;

        struct rank *leader =
            cst_table_obtain(&pairing->ranks, run, (uint32_t)(*life)->pid, sizeof *leader);
        struct rank *own =
            cst_table_obtain(&pairing->ranks, run, (uint32_t)(*life)->tid, sizeof *own);

        if (!leader->process)
            leader->process = ++processes;
        if (!own->process)
            *own = (struct rank){ leader->process, ++leader->threads, 0 };
    }
}

void cst_pairing_start(struct cst_pairing *pairing, struct cst_side sides[2],
                       const struct cst_selection *selection)
{
    *pairing = (struct cst_pairing){ .sides = sides, .by_appearance = selection->tids.count };
    CST_EACH (name, selection->within)
        pairing->by_appearance |= cst_call_number_in(*name) != NULL;
    rank_threads(pairing, 0);
    rank_threads(pairing, 1);
}

void cst_pairing_free(struct cst_pairing *pairing)
{
    CST_EACH (pair, pairing->list) {
        free((*pair)->walks[0].frames.at);
        free((*pair)->walks[1].frames.at);
    }
    cst_table_free_all(&pairing->pairs);
    cst_table_free_all(&pairing->ranks);
    cst_table_free_all(&pairing->counts);
    free(pairing->list.at);
}

/* Threads of the same kind are paired in the order in which they first run. */
static uint64_t kind_of(const struct cst_pairing *pairing, unsigned run,
                        const struct cst_step_queue *queue)
{
    const struct rank *rank = cst_table_get(&pairing->ranks, run, (uint32_t)queue->track->tid);

    if (pairing->by_appearance)
        return 0;
    if (rank)
        return (uint64_t)rank->process << 32 | rank->thread;
    return queue->name ? cst_hash_text(queue->name) : 0;
}

static void place(struct cst_pairing *pairing, unsigned run, struct cst_step_queue *queue)
{
    uint64_t kind = kind_of(pairing, run, queue);
    uint64_t *earlier = cst_table_obtain(&pairing->counts, run, kind, sizeof *earlier);
    struct cst_pair *pair = cst_table_obtain(&pairing->pairs, kind, (*earlier)++, sizeof *pair);

    if (!pair->walks[0].side) {
        pair->walks[0].side = &pairing->sides[0];
        pair->walks[1].side = &pairing->sides[1];
        CST_APPEND(pairing->list, pair);
    }
    pair->walks[run].queue = queue;
}

void cst_pair_new_threads(struct cst_pairing *pairing)
{
    for (unsigned run = 0; run < 2; run++)
        while (pairing->placed[run] < pairing->sides[run].queues.count)
            place(pairing, run, pairing->sides[run].queues.at[pairing->placed[run]++]);
}
