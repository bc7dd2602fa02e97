#include "decode/select/until.h"

#include <strings.h>

struct cst_until cst_until_of(struct cst_criteria *criteria)
{
    const char *typed = criteria->selection->until;

    return (struct cst_until){ .criteria = criteria,
                               .kind = !strcasecmp(typed, "fault")       ? CST_UNTIL_FAULT
                                       : !strcasecmp(typed, "exception") ? CST_UNTIL_EXCEPTION
                                                                         : CST_UNTIL_NAME,
                               .name = cst_name_open(criteria->routines.symbols, typed) };
}

void cst_until_free(struct cst_until *until)
{
    free(until->passed.at);
    cst_name_close(until->name);
}

static unsigned count_ahead(const struct cst_until *until, const struct cst_block *block,
                            uint64_t *address)
{
    unsigned count = 0;

    for (*address = block->start; *address < block->end; count++) {
        if (cst_name_is_at(until->name, block->mapping, *address))
            break;
        *address += cst_instruction_size(block->isa, block->bytes + (*address - block->start));
    }
    return count;
}

unsigned cst_count_ahead_of_name(const struct cst_until *until, const struct cst_block *block)
{
    return count_ahead(until, block, &(uint64_t){ 0 });
}

static bool has_name(struct cst_until *until, const struct cst_event *event)
{
    const struct cst_mapping *mapping;
    uint64_t address = 0;

    if (event->type == CST_EVENT_RANGE) {
        bool *passed = CST_SLOT(until->passed, event->block->id);
        unsigned count = *passed ? event->block->count : count_ahead(until, event->block, &address);

        *passed = count == event->block->count;
        if (*passed)
            return false;
        mapping = event->block->mapping;
        until->ahead = count;
    } else if (event->type == CST_EVENT_GAP && event->channel & CST_GAP_HAS_ADDRESS &&
               cst_name_is_at(until->name, event->mapping, event->address)) {
        mapping = event->mapping;
        address = event->address;
        until->ahead = 0;
    } else {
        return false;
    }
    until->reached = cst_place_at(&until->criteria->routines, mapping, address).function;
    return true;
}

bool cst_until_is_reached(struct cst_until *until, const struct cst_event *event)
{
    if (until->kind != CST_UNTIL_EXCEPTION)
        return has_name(until, event);
    /* A program's first instruction faults before it runs, and nothing leads up to that. */
    until->has_run |= event->type == CST_EVENT_RANGE;
    return event->type == CST_EVENT_EXCEPTION && until->has_run;
}

int cst_until_fail(const struct cst_until *until, bool reached, struct cst_error *err)
{
    const char *typed = until->criteria->selection->until;

    if (reached)
        return cst_fail(err, "--until %s: no selected instruction comes before that point", typed);
    if (until->kind != CST_UNTIL_NAME)
        return cst_fail(err,
                        "--until %s: the selected threads take no %s in this trace%s; --last "
                        "alone shows how it ends",
                        typed, typed,
                        until->kind == CST_UNTIL_FAULT ? " that is not handled, and do not crash"
                                                       : "");
    if (cst_name_was_met(until->name))
        return cst_fail(err,
                        "--until %s: the function runs, but not that instruction; `annotate` lists "
                        "those that do",
                        typed);
    if (cst_name_may_exist(until->name))
        return cst_fail(err,
                        "--until %s: the selected threads never reach it in this trace; `profile` "
                        "lists the functions that ran",
                        typed);
    return cst_fail(err,
                    "--until %s: no function has that name; check the spelling, or give the "
                    "symbols with --elf, --vmlinux or --symfs",
                    typed);
}
