#include "decode/engine/judge.h"

enum {
    MET = 1,
    ACCUSED = 2,
};

void cst_judge_start(struct cst_judge *judge, struct cst_program *program)
{
    size_t count = cst_program_recording(program)->images.count;

    *judge =
        (struct cst_judge){ .program = program, .images = cst_alloc(count, sizeof *judge->images) };
}

void cst_judge_free(struct cst_judge *judge)
{
    free(judge->images);
    free(judge->suspects.at);
    free(judge->blocks.at);
}

/* Returns true if the block did not have the flag yet. */
static bool flag(struct cst_judge *judge, const struct cst_block *block, uint8_t which)
{
    uint8_t *flags = CST_SLOT(judge->blocks, block->id), before = *flags;

    *flags |= which;
    return !(before & which);
}

bool cst_judge_meet(struct cst_judge *judge, const struct cst_block *block)
{
    return flag(judge, block, MET) && !judge->images[block->mapping->image->index].verdict.blocks++;
}

void cst_judge_accuse(struct cst_judge *judge, const struct cst_block *block)
{
    struct cst_evidence *evidence = &judge->images[block->mapping->image->index];

    evidence->contradictions++;
    evidence->verdict.contradicted += flag(judge, block, ACCUSED);
    if (!evidence->suspect)
        CST_APPEND(judge->suspects, block->mapping->image);
    evidence->suspect = true;
}

/*
 * Run-time patches are contradicted often but in few places, and flipped bits in many places but
 * seldom. Wrong code is contradicted in many places, and either often or in very many.
 */
static bool is_widely_contradicted(const struct cst_evidence *evidence)
{
    uint64_t places = evidence->verdict.contradicted, blocks = evidence->verdict.blocks;

    return (places >= 3 && 33 * places >= blocks &&
            10 * evidence->contradictions >= evidence->stretches) ||
           (places >= 32 && 10 * places >= blocks);
}

const struct cst_image *cst_judge_rule(struct cst_judge *judge)
{
    while (judge->suspects.count) {
        const struct cst_image *image = judge->suspects.at[--judge->suspects.count];
        struct cst_evidence *evidence = &judge->images[image->index];

        evidence->suspect = false;
        if (!evidence->verdict.set_aside && is_widely_contradicted(evidence)) {
            evidence->verdict.set_aside = true;
            return image;
        }
    }
    return NULL;
}
