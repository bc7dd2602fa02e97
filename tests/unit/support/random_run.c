#include "tests/unit/support/random_run.h"

#include "tests/unit/support/decoded.h"

enum {
    INSTRUCTIONS = 3000,
    DEEPEST = 40,
    IRQ = 14,
};

/* The program straddles a 4 GiB line, so that every length of address packet occurs. */
static const uint64_t base = 0x7ffffff000;

struct instruction {
    enum cst_ending ending;
    bool conditional;
    uint32_t target;
};

static uint32_t make_instruction(uint64_t *random, uint32_t at, struct instruction *made)
{
    uint32_t target = next_random(random, INSTRUCTIONS), distance = target - at;
    const struct {
        struct instruction instruction;
        uint32_t opcode;
    } choices[] = {
        { { CST_ENDS_RETURN, false, 0 }, 0xd65f03c0 },
        { { CST_ENDS_RETURN, false, 0 }, 0xd65f0bff }, /* RETAA */
        { { CST_ENDS_JUMP, false, target }, 0x14000000 | (distance & 0x3ffffff) },
        { { CST_ENDS_CALL, false, target }, 0x94000000 | (distance & 0x3ffffff) },
        { { CST_ENDS_JUMP, true, target }, 0x54000001 | (distance & 0x7ffff) << 5 },
        { { CST_ENDS_JUMP, true, target }, 0xb4000000 | (distance & 0x7ffff) << 5 },
        { { CST_ENDS_JUMP, true, target }, 0x37000000 | (distance & 0x3fff) << 5 },
        { { CST_ENDS_INDIRECT_JUMP, false, 0 }, 0xd61f0020 },
        { { CST_ENDS_INDIRECT_CALL, false, 0 }, 0xd63f0020 },
        { { CST_ENDS_EXCEPTION_RETURN, false, 0 }, 0xd69f03e0 },
        { { CST_ENDS_BARRIER, false, 0 }, 0xd5033fdf },
    };
    size_t choice = at == INSTRUCTIONS - 1 ? 0 : next_random(random, 4 * CST_LENGTH(choices));

    *made = choice < CST_LENGTH(choices) ? choices[choice].instruction : (struct instruction){ 0 };
    return choice < CST_LENGTH(choices) ? choices[choice].opcode
                                        : 0x91000400 | next_random(random, 32);
}

static uint64_t address_of(uint32_t instruction)
{
    return base + 4ULL * instruction;
}

struct core {
    struct etm_model etm;
    uint64_t *random;
    uint32_t at, returns[DEEPEST];
    size_t depth;
    path_list *truth;
};

static void take_exception(struct core *core, bool traced)
{
    uint32_t vector = next_random(core->random, INSTRUCTIONS);

    CST_APPEND(*core->truth, address_of(core->at) + 1);
    core->etm.level = 1;
    core->etm.context_id = next_random(core->random, 3);
    etm_exception(&core->etm, IRQ, address_of(core->at), traced ? address_of(vector) : 0);
    if (!traced)
        etm_resume(&core->etm, address_of(vector));
    core->at = vector;
}

static void step(struct core *core, const struct instruction *instruction)
{
    enum cst_ending ending = instruction->ending;
    bool taken = !instruction->conditional || next_random(core->random, 2);
    uint32_t next = core->at + 1;

    CST_APPEND(*core->truth, address_of(core->at));
    if (ending == CST_ENDS_RETURN && core->depth)
        next = core->returns[--core->depth];
    else if (ending >= CST_ENDS_INDIRECT_JUMP)
        next = next_random(core->random, INSTRUCTIONS);
    else if (taken && ending > CST_ENDS_BARRIER)
        next = instruction->target;
    if ((ending == CST_ENDS_CALL || ending == CST_ENDS_INDIRECT_CALL) && core->depth < DEEPEST)
        core->returns[core->depth++] = core->at + 1;
    if (ending == CST_ENDS_EXCEPTION_RETURN)
        core->etm.level = 0;
    if (ending != CST_ENDS_PLAIN)
        etm_branch(&core->etm, ending, taken, address_of(core->at + 1), address_of(next));
    core->at = next;
}

/* It ends on an exception, so that the trace covers its last instructions. */
static byte_list run_core(struct core *core, const struct instruction *program, size_t steps)
{
    etm_start(&core->etm, address_of(core->at));
    for (size_t i = 0; i < steps; i++) {
        if (next_random(core->random, 150) == 0)
            do
                take_exception(core, next_random(core->random, 4));
            while (next_random(core->random, 3) == 0);
        step(core, &program[core->at]);
    }
    take_exception(core, true);
    return core->etm.bytes;
}

struct random_run random_run_make(uint64_t seed, const struct etm_settings *settings, size_t steps)
{
    struct random_run run = { .rec = cst_recording_new("random", "snapshot") };
    struct cst_buffer *buffer = cst_add_buffer(run.rec, "sink", CST_FRAMING_MEMORY);
    struct instruction program[INSTRUCTIONS];
    uint32_t opcodes[INSTRUCTIONS];
    byte_list streams[RANDOM_RUN_CPUS];
    uint64_t random = seed * 0x9e3779b97f4a7c15 | 1;

    for (uint32_t at = 0; at < INSTRUCTIONS; at++)
        opcodes[at] = make_instruction(&random, at, &program[at]);

    struct cst_image *image =
        cst_add_image(run.rec, "program", file_of(run.rec, opcodes, sizeof opcodes));

    /* In two mappings, so that blocks and branches cross an edge. */
    cst_add_mapping(run.rec->kernel, image, base, address_of(1001), 0);
    cst_add_mapping(run.rec->kernel, image, address_of(1001), address_of(INSTRUCTIONS), 4 * 1001);
    for (size_t cpu = 0; cpu < RANDOM_RUN_CPUS; cpu++) {
        struct cst_source *source = cst_add_source(run.rec, "etm", CST_ETMV4, buffer);
        struct core core = { .etm = { .settings = *settings, .time = 1000 },
                             .random = &random,
                             .truth = &run.truth[cpu] };

        source->trace_id = (uint8_t)(0x10 + cpu);
        etm_describe(settings, source);
        streams[cpu] = run_core(&core, program, steps);
    }
    run.trace = frame_streams(streams, RANDOM_RUN_CPUS, 1 + next_random(&random, 40));
    for (size_t cpu = 0; cpu < RANDOM_RUN_CPUS; cpu++)
        free(streams[cpu].at);
    return run;
}

void random_run_use(struct random_run *run, const uint8_t *bytes, size_t size)
{
    struct cst_buffer *buffer = run->rec->buffers.at[0];

    buffer->segments.count = 0;
    cst_add_segment(run->rec, buffer, file_of(run->rec, bytes, size), 0, size);
}

void random_run_free(struct random_run *run)
{
    for (size_t cpu = 0; cpu < RANDOM_RUN_CPUS; cpu++)
        free(run->truth[cpu].at);
    free(run->trace.at);
    free_with_files(run->rec);
}
