/* Threads that run tasks in the order given. The thread that waits for one runs tasks too. */
#ifndef CST_ENGINE_POOL_H
#define CST_ENGINE_POOL_H

#include <stdbool.h>
#include <stdint.h>

/* Embed it first in a larger structure. `worker` is 0 on the waiting thread. */
struct cst_task {
    void (*run)(struct cst_task *task, unsigned worker);
    struct cst_task *next;
    bool done;
};

struct cst_pool;

/* As many as were `asked` for, or for 0 one for each CPU, but no more than the job can use. */
unsigned cst_count_workers(unsigned asked, uint64_t useful);

/* `workers` counts the caller, so 1 starts no thread. */
struct cst_pool *cst_pool_open(unsigned workers);

/* Waits for the tasks that have started, and drops the rest. Accepts NULL. */
void cst_pool_close(struct cst_pool *pool);

void cst_pool_submit(struct cst_pool *pool, struct cst_task *task);
void cst_pool_wait(struct cst_pool *pool, const struct cst_task *task);

#endif
