/* A message that is put together piece by piece. Empty when zeroed; what does not fit is cut. */
#ifndef CST_ANALYSIS_DIAGNOSIS_WORDS_H
#define CST_ANALYSIS_DIAGNOSIS_WORDS_H

#include <stdbool.h>
#include <stddef.h>

#include "common/error.h"
#include "common/text.h"

struct cst_words {
    char text[1536];
    size_t size;
    size_t items; /* of the list that is being added, whether they are shown or not */
};

void cst_words_add(struct cst_words *words, const char *format, ...) CST_PRINTF(2);

/* Adds an item to a list with commas, of which only the first few are shown. */
void cst_words_item(struct cst_words *words, const char *format, ...) CST_PRINTF(2);

/* Says how many items were not shown. */
void cst_words_end_list(struct cst_words *words);

#endif
