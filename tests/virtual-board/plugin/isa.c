#include "isa.h"

enum {
    ALWAYS = 0xe /* an A32 condition */
};

/* The first pattern that matches counts. Each table ends with one that matches anything. */
struct pattern {
    uint32_t mask, value;
    struct meaning meaning;
};

static const struct pattern a64[] = {
    { 0xffffffff, 0x14000001, { BRANCH, TO_NEXT } },              /* b .+4 */
    { 0xfc000000, 0x14000000, { BRANCH, 0 } },                    /* b */
    { 0xfc000000, 0x94000000, { CALL, 0 } },                      /* bl */
    { 0xff000000, 0x54000000, { BRANCH, CONDITIONAL } },          /* b.cond */
    { 0x7c000000, 0x34000000, { BRANCH, CONDITIONAL } },          /* cbz, cbnz, tbz, tbnz */
    { 0xffffffff, 0xd69f03e0, { EXCEPTION_RETURN, 0 } },          /* eret */
    { 0xfffffc1f, 0xd63f0000, { INDIRECT_CALL, 0 } },             /* blr */
    { 0xfffffc1f, 0xd61f0000, { INDIRECT_BRANCH, 0 } },           /* br */
    { 0xfffffc1f, 0xd65f0000, { INDIRECT_BRANCH, RETURNS } },     /* ret */
    { 0xfffff0ff, 0xd50330df, { BARRIER, 0 } },                   /* isb */
    { 0xffe0001f, 0xd4000001, { NO_WAYPOINT, CALLS_KERNEL } },    /* svc */
    { 0xffe0001e, 0xd4000002, { NO_WAYPOINT, CALLS_FIRMWARE } },  /* hvc, smc */
    { 0xffffffe0, 0xd518d020, { NO_WAYPOINT, SETS_THREAD } },     /* msr contextidr_el1 */
    { 0xffffffff, 0xd503203f, { NO_WAYPOINT, SPINS } },           /* yield */
    { 0xffffffff, 0xd503205f, { NO_WAYPOINT, SPINS } },           /* wfe */
    { 0xff8003bf, 0x910003bf, { NO_WAYPOINT, 0 } },               /* add sp, sp or x29 */
    { 0xff80001f, 0x9100001f, { NO_WAYPOINT, SETS_STACK } },      /* add sp, xN */
    { 0x7fe0f800, 0x1ac00800, { NO_WAYPOINT, DIVIDES } },         /* udiv, sdiv */
    { 0x0a000000, 0x08000000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* loads and stores */
    { 0xffffffe0, 0xd50b7520, { NO_WAYPOINT, ACCESSES_MEMORY | INVALIDATES_CODE } }, /* ic ivau */
    { 0xfffff000, 0xd50b7000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* other cache maintenance */
    { 0 },
};

static const struct pattern a32[] = {
    { 0xfe000000, 0xfa000000, { CALL, 0 } },                      /* blx label */
    { 0xfffffff0, 0xf57ff060, { BARRIER, 0 } },                   /* isb */
    { 0xff100000, 0xf4000000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* vld, vst */
    { 0xf0000000, 0xf0000000, { NO_WAYPOINT, 0 } },               /* others with no condition */
    { 0xffffffff, 0xeaffffff, { BRANCH, TO_NEXT } },              /* b .+4 */
    { 0x0f000000, 0x0a000000, { BRANCH, CONDITIONAL } },          /* b */
    { 0x0f000000, 0x0b000000, { CALL, CONDITIONAL } },            /* bl */
    { 0x0ffffff0, 0x012fff10, { INDIRECT_BRANCH, CONDITIONAL } }, /* bx */
    { 0x0ffffff0, 0x012fff30, { INDIRECT_CALL, CONDITIONAL } },   /* blx */
    { 0x0f000000, 0x0f000000, { NO_WAYPOINT, CALLS_KERNEL } },    /* svc */
    { 0x0fffffff, 0x01a0d00b, { NO_WAYPOINT, 0 } },               /* mov sp, fp */
    { 0x0ffffff0, 0x01a0d000, { NO_WAYPOINT, SETS_STACK } },      /* mov sp, rN */
    { 0x0e50f000, 0x0410d000, { NO_WAYPOINT, SETS_STACK | ACCESSES_MEMORY } },      /* ldr sp */
    { 0x0e108000, 0x08108000, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* ldm pc */
    { 0x0e000010, 0x06000010, { NO_WAYPOINT, 0 } },                                 /* media */
    { 0x0c50f000, 0x0410f000, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* ldr pc */
    { 0x0c000000, 0x04000000, { NO_WAYPOINT, ACCESSES_MEMORY } },                   /* ldr, str */
    { 0x0a000000, 0x08000000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* ldm, stm, vldr, vstr */
    { 0x0f0000f0, 0x00000090, { NO_WAYPOINT, 0 } },               /* mul */
    { 0x0e000090, 0x00000090, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* ldrh, ldrd, ldrex */
    { 0x0d800000, 0x01000000, { NO_WAYPOINT, 0 } },               /* cmp, msr, hints */
    { 0x0c00f000, 0x0000f000, { INDIRECT_BRANCH, CONDITIONAL } }, /* mov pc, add pc */
    { 0 },
};

/* Any branch may have a condition, from an IT block. */
static const struct pattern t32[] = {
    { 0xffffffff, 0x0000e7ff, { BRANCH, TO_NEXT } },              /* b.n .+2 */
    { 0xfffff800, 0x0000e000, { BRANCH, CONDITIONAL } },          /* b.n */
    { 0xffffff00, 0x0000df00, { NO_WAYPOINT, CALLS_KERNEL } },    /* svc */
    { 0xffffff00, 0x0000de00, { NO_WAYPOINT, 0 } },               /* udf */
    { 0xfffff000, 0x0000d000, { BRANCH, CONDITIONAL } },          /* b.cond.n */
    { 0xfffff500, 0x0000b100, { BRANCH, CONDITIONAL } },          /* cbz, cbnz */
    { 0xffffff80, 0x00004700, { INDIRECT_BRANCH, CONDITIONAL } }, /* bx */
    { 0xffffff80, 0x00004780, { INDIRECT_CALL, CONDITIONAL } },   /* blx */
    { 0xfffffd87, 0x00004487, { INDIRECT_BRANCH, CONDITIONAL } }, /* add pc, mov pc */
    { 0xffffffff, 0x000046bd, { NO_WAYPOINT, 0 } },               /* mov sp, r7 */
    { 0xffffff87, 0x00004685, { NO_WAYPOINT, SETS_STACK } },      /* mov sp, rN */
    { 0xffffff00, 0x0000bd00, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* pop pc */
    { 0xfffff600, 0x0000b400, { NO_WAYPOINT, ACCESSES_MEMORY } },                   /* push, pop */
    { 0xfffff800, 0x00004000, { NO_WAYPOINT, 0 } },               /* data processing */
    { 0xffffc000, 0x00004000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* ldr, str */
    { 0xffffa000, 0x00008000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* ldrh, ldr [sp], ldm */
    { 0xfffffff0, 0xf3bf8f60, { BARRIER, 0 } },                   /* isb */
    { 0xffffffff, 0xf000b800, { BRANCH, TO_NEXT } },              /* b.w .+4 */
    { 0xffffffff, 0xf000f800, { CALL, 0 } },                      /* bl .+4 */
    { 0xfb80d000, 0xf3808000, { NO_WAYPOINT, 0 } },               /* msr, hints, barriers */
    { 0xf800c000, 0xf0008000, { BRANCH, CONDITIONAL } },          /* b.w, b.cond.w */
    { 0xf800c000, 0xf000c000, { CALL, CONDITIONAL } },            /* bl, blx label */
    { 0xfff0ffe0, 0xe8d0f000, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* tbb, tbh */
    { 0xfe508000, 0xe8108000, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* ldm pc */
    { 0xff70f000, 0xf850f000, { INDIRECT_BRANCH, CONDITIONAL | ACCESSES_MEMORY } }, /* ldr pc */
    { 0xff70f000, 0xf850d000, { NO_WAYPOINT, SETS_STACK | ACCESSES_MEMORY } },      /* ldr sp */
    { 0xea000000, 0xe8000000, { NO_WAYPOINT, ACCESSES_MEMORY } }, /* other loads and stores */
    { 0 },
};

struct meaning isa_meaning(enum isa isa, uint32_t word)
{
    static const struct pattern *const tables[] = { [A64] = a64, [A32] = a32, [T32] = t32 };
    const struct pattern *pattern = tables[isa];
    struct meaning meaning;

    while ((word & pattern->mask) != pattern->value)
        pattern++;
    meaning = pattern->meaning;
    if (isa == A32 && word >> 28 == ALWAYS)
        meaning.traits &= ~(unsigned)CONDITIONAL;
    return meaning;
}

unsigned isa_cycles(struct meaning meaning)
{
    if (meaning.traits & DIVIDES || meaning.waypoint == BARRIER)
        return 12;
    if (meaning.waypoint == INDIRECT_BRANCH || meaning.waypoint == INDIRECT_CALL)
        return 4;
    return meaning.traits & ACCESSES_MEMORY ? 3 : 1;
}
