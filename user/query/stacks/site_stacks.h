/* Stacks without the frames below their call sites: one memset() faults at several instructions. */
#pragma once

#include "trace/reader.h"

struct site_stacks;

struct site_stacks *site_stacks_create(struct trace *trace);
void site_stacks_destroy(struct site_stacks *sites);

uint32_t site_stack(struct site_stacks *sites, uint32_t stack);
