#include "decode/flow/placement.h"

int cst_place_code(struct cst_recording *rec, const struct cst_supplies *supplies,
                   const struct cst_engine_options *options, struct cst_error *err)
{
    struct cst_offers offers = { 0 };
    int result = cst_supply(rec, supplies, &offers, err);

    (void)options;
    CST_EACH (offer, offers.list)
        if (offer->hint)
            cst_place_offer(rec, offer, offer->hint_bias, NULL);
        else
            cst_add_problem(rec, CST_PROBLEM_NOT_PLACED,
                            "%s is not used: give its address as FILE@BASE", offer->path);
    cst_offers_free(&offers);
    return result;
}
