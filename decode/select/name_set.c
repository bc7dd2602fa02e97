#include "decode/select/name_set.h"

#include "common/text.h"
#include "decode/select/selection.h"

void cst_name_set_start(struct cst_name_set *set, struct cst_symbols *symbols,
                        const char *const *typed, size_t count)
{
    *set = (struct cst_name_set){ 0 };
    for (size_t i = 0; i < count; i++) {
        struct cst_chosen_name chosen = { .typed = typed[i] };
        char *stem = cst_copy(typed[i]);
        const char *mark = cst_call_number_in(stem);

        if (mark && cst_parse_number(mark + 1, &chosen.number))
            stem[mark - stem] = '\0';
        chosen.name = cst_name_open(symbols, stem);
        CST_APPEND(set->names, chosen);
        free(stem);
    }
}

void cst_name_set_free(struct cst_name_set *set)
{
    CST_EACH (chosen, set->names)
        cst_name_close(chosen->name);
    free(set->names.at);
    free(set->runs.at);
    free(set->hosts.at);
}

bool cst_name_set_has(struct cst_name_set *set, const struct cst_function *function, uint64_t entry)
{
    bool has = false;

    /* All are asked, so that each can say what it fitted. */
    CST_EACH (chosen, set->names)
        has |= !chosen->number && cst_name_fits(chosen->name, function, entry);
    return has;
}

bool cst_name_set_has_call(struct cst_name_set *set, const struct cst_routine *routine,
                           uint64_t number)
{
    CST_EACH (chosen, set->names)
        if (chosen->routine == routine && (number == chosen->own_number || number == CST_ANY_CALL))
            return true;
    return cst_name_set_has(set, routine->function, routine->entry) ||
           (routine->function && *CST_SLOT(set->hosts, routine->function->id));
}

bool cst_name_set_is_inlined_at(struct cst_name_set *set, const struct cst_mapping *mapping,
                                uint64_t address)
{
    bool is_inlined = false;

    /* NAME#N means a real call. It is asked only to learn why there may be none. */
    CST_EACH (chosen, set->names)
        if (!chosen->number || !cst_name_was_met(chosen->name))
            is_inlined |= cst_name_is_inlined_at(chosen->name, mapping, address) && !chosen->number;
    return is_inlined;
}

struct cst_inlined_run cst_find_inlined_run(struct cst_name_set *set, struct cst_routines *routines,
                                            const struct cst_block *block)
{
    const struct cst_function *function = cst_place_of(routines, block)->function;
    struct cst_inlined_run run = { 0 };

    for (uint64_t at = block->start; at < block->end; run.count++) {
        bool inlined = cst_name_set_is_inlined_at(set, block->mapping, at);

        if (run.count && inlined != run.inlined)
            break;
        run.inlined = inlined;
        at += cst_instruction_size(block->isa, block->bytes + (at - block->start));
    }
    *CST_SLOT(set->hosts, function->id) |= run.inlined;
    return *CST_SLOT(set->runs, block->id) = run;
}

void cst_name_set_explain(const struct cst_name_set *set, char **text)
{
    CST_EACH (chosen, set->names) {
        if (chosen->calls && !chosen->routine) {
            cst_extend(text, " ", "There is no %s: the selected threads make %s such call%s.",
                       chosen->typed, cst_show_count(chosen->calls).text,
                       cst_plural(chosen->calls));
        } else if (cst_name_was_met(chosen->name) && (chosen->routine || !chosen->number)) {
            cst_extend(text, " ", "%s runs, but not within the rest of the selection.",
                       chosen->typed);
        } else {
            char *reason = cst_name_explain_absence(chosen->name);

            cst_extend(text, " ", "%s", reason);
            free(reason);
        }
    }
}
