/* Makes the counts of lines, functions and branches agree, as lcov 2 insists that they do. */
#ifndef CST_ANALYSIS_COVERAGE_CONSISTENCY_H
#define CST_ANALYSIS_COVERAGE_CONSISTENCY_H

#include "decode/analysis/coverage/coverage.h"

/* The coverage is settled before and after. Returns how many branches had to be left out. */
size_t cst_coverage_make_consistent(struct cst_coverage *coverage);

#endif
