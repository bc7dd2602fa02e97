#include "decode/engine/pool.h"

#include <pthread.h>
#include <sched.h>

#include "common/memory.h"

enum {
    MOST_WORKERS = 16
};

struct cst_pool {
    pthread_mutex_t lock;
    pthread_cond_t submitted, finished;
    struct cst_task *first, **end;
    CST_LIST(pthread_t) threads;
    unsigned numbered;
    bool closing;
};

/* Called, and returns, with the lock held. */
static void run_first(struct cst_pool *pool, unsigned worker)
{
    struct cst_task *task = pool->first;

    pool->first = task->next;
    if (!pool->first)
        pool->end = &pool->first;
    pthread_mutex_unlock(&pool->lock);
    task->run(task, worker);
    pthread_mutex_lock(&pool->lock);
    task->done = true;
    pthread_cond_signal(&pool->finished);
}

static void *work(void *argument)
{
    struct cst_pool *pool = argument;

    pthread_mutex_lock(&pool->lock);
    for (unsigned worker = ++pool->numbered; !pool->closing;) {
        if (pool->first)
            run_first(pool, worker);
        else
            pthread_cond_wait(&pool->submitted, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

unsigned cst_count_workers(unsigned asked, uint64_t useful)
{
    cpu_set_t cpus;

    if (!asked)
        asked = sched_getaffinity(0, sizeof cpus, &cpus) ? 1 : (unsigned)CPU_COUNT(&cpus);
    return (unsigned)CST_MIN(CST_MIN(asked, (unsigned)MOST_WORKERS), useful);
}

struct cst_pool *cst_pool_open(unsigned workers)
{
    struct cst_pool *pool = cst_alloc(1, sizeof *pool);
    pthread_t thread;

    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->submitted, NULL);
    pthread_cond_init(&pool->finished, NULL);
    pool->end = &pool->first;
    while (pool->threads.count + 1 < workers && !pthread_create(&thread, NULL, work, pool))
        CST_APPEND(pool->threads, thread);
    return pool;
}

void cst_pool_close(struct cst_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->submitted);
    pthread_mutex_unlock(&pool->lock);
    CST_EACH (thread, pool->threads)
        pthread_join(*thread, NULL);
    free(pool->threads.at);
    free(pool);
}

void cst_pool_submit(struct cst_pool *pool, struct cst_task *task)
{
    pthread_mutex_lock(&pool->lock);
    task->next = NULL;
    task->done = false;
    *pool->end = task;
    pool->end = &task->next;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->submitted);
}

void cst_pool_wait(struct cst_pool *pool, const struct cst_task *task)
{
    pthread_mutex_lock(&pool->lock);
    while (!task->done) {
        if (pool->first)
            run_first(pool, 0);
        else
            pthread_cond_wait(&pool->finished, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}
