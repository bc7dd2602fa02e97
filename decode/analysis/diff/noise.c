#include "decode/analysis/diff/noise.h"

#include <fnmatch.h>

#include "decode/analysis/diff/branches.h"

enum nature {
    UNJUDGED,
    ORDINARY,
    IN_LIBRARY,
    IN_LIBC,   /* or the like of it in a static program: the code around a thread's function */
    IN_LOADER, /* its path depends on the program's file, and on which thread first binds a name */
    UNSTEADY,  /* its path depends on alignment, the core, the time, or other threads */
};

struct cst_noise cst_noise_of(struct cst_program *program, const struct cst_selection *selection)
{
    const struct cst_recording *rec = cst_program_recording(program);

    return (struct cst_noise){
        .program = program,
        .has_within = selection->within.count,
        .leaves_out_kernel =
            rec->threads.count && !rec->filter.no_user && (selection->user || !selection->kernel),
    };
}

static bool has_unsteady_name(const struct cst_function *function)
{
    /* A library's own variants, such as __memcpy_sve, start with an underscore. */
    static const char *const patterns[] = {
        "@(mem@(cpy|move|set|cmp|chr|rchr)|str@(len|nlen|cpy|cmp|ncmp|chr|chrnul|rchr))",
        "+(_)?(pi_)@(mem@(cpy|move|set|cmp|chr|rchr)|str@(len|nlen|cpy|cmp|chr|chrnul))?(_*)",
        "@(*(_)@(rawmemchr|stpcpy)|bcmp|index|rindex)",
        "?(__libc_)@(malloc|calloc|realloc|free|cfree)",
        "*(_)pthread_@(create|join|exit|@(mutex|rwlock|spin)_*lock|cond_*|barrier_wait)",
        "@(sem_@(*wait|post)|__lll_lock_*|__nptl_*|__libc_thread_freeres)",
        "@(__ctype_*_loc|__errno_location)", /* a compiler calls these as seldom as it can */
    };
    char *name = cst_format("%.*s", (int)strcspn(function->symbol, "@."), function->symbol);
    bool fits = false;

    for (size_t i = 0; i < CST_LENGTH(patterns); i++)
        fits |= !fnmatch(patterns[i], name, FNM_EXTMATCH);
    free(name);
    return fits;
}

static enum nature judge(struct cst_program *program, const struct cst_routine *routine)
{
    const char *image = basename(cst_image_name(routine));

    if (!strcmp(image, "[vdso]") ||
        (routine->function->unnamed
             ? routine->entry % 64 == 0 &&
                   cst_is_in_libc_assembly(program, routine->function, routine->entry)
             : has_unsteady_name(routine->function)))
        return UNSTEADY;
    if (!fnmatch("ld?(-*).so*", image, FNM_EXTMATCH))
        return IN_LOADER;
    if (!strncmp(image, "libc.so", 7) || !strncmp(image, "libpthread", 10) ||
        routine->role == CST_STARTS_THREAD || !strcmp(routine->name, "start_thread"))
        return IN_LIBC;
    return strstr(image, ".so") ? IN_LIBRARY : ORDINARY;
}

static enum nature nature_of(struct cst_noise *noise, const struct cst_routine *routine)
{
    uint8_t *nature = CST_SLOT(noise->natures, routine->id);

    if (!*nature)
        *nature = (uint8_t)judge(noise->program, routine);
    return *nature;
}

bool cst_is_unsteady(struct cst_noise *noise, const struct cst_routine *routine)
{
    return nature_of(noise, routine) == UNSTEADY;
}

bool cst_is_in_loader(struct cst_noise *noise, const struct cst_routine *routine)
{
    return nature_of(noise, routine) == IN_LOADER;
}

static bool is_system_call(const struct cst_stack *stack, const struct cst_frame *frame)
{
    for (size_t i = stack->interruptions.count; i--;)
        if (stack->interruptions.at[i].depth <= cst_depth_of(stack, frame))
            return stack->interruptions.at[i].exception.kind == CST_EXCEPTION_CALL;
    return true;
}

enum cst_path_part cst_part_of(struct cst_noise *noise, const struct cst_stack *stack,
                               const struct cst_frame *frame, enum cst_path_part beneath,
                               const struct cst_routine *stub)
{
    const struct cst_routine *routine = frame->routine;

    if (noise->has_within && frame->level <= 1)
        return frame->level && routine->function ? CST_COMPARED : CST_PASSED_OVER;
    if (beneath == CST_LEFT_OUT || frame->origin == CST_BY_SIGNAL ||
        frame->origin == CST_BY_SIGRETURN ||
        (frame->origin == CST_BY_EXCEPTION && !is_system_call(stack, frame)))
        return CST_LEFT_OUT;
    /* What a system call does depends on all else that the machine does. */
    if (noise->leaves_out_kernel && (routine->in_kernel || frame->origin == CST_BY_EXCEPTION) &&
        !(beneath == CST_COMPARED && frame[-1].routine->in_kernel))
        return CST_LEFT_OUT;
    return cst_part_of_call(noise, stack->track, routine, beneath, stub);
}

enum cst_path_part cst_part_of_call(struct cst_noise *noise, const struct cst_track *track,
                                    const struct cst_routine *routine, enum cst_path_part beneath,
                                    const struct cst_routine *stub)
{
    if (beneath == CST_LEFT_OUT)
        return beneath;
    if (!routine->function)
        return beneath == CST_LOADING ? beneath : CST_PASSED_OVER;

    enum nature nature = nature_of(noise, routine);

    if (nature == IN_LOADER ||
        (beneath == CST_LOADING && (nature == IN_LIBRARY || nature == IN_LIBC)))
        return CST_LOADING;
    /* How a thread is set up and torn down depends on the other threads. */
    if (routine->forwards ||
        (nature == IN_LIBC && beneath == CST_PASSED_OVER && track->tid != track->pid))
        return CST_PASSED_OVER;
    return nature == UNSTEADY || (stub && nature_of(noise, stub) == UNSTEADY) ? CST_LEFT_OUT
                                                                              : CST_COMPARED;
}
