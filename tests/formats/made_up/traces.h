/* The made-up traces that have files of their own. */
#pragma once

#include "steps.h"

/* random.c */
void disorder(void);
void tangle(uint32_t seed, bool has_samples);

/* heaps.c */
void leak_amid_churn(void);
void fragments(void);
void many_holders(void);
