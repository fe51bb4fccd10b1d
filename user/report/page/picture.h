/* The data of the address-space picture: each region's life, and how resident it was. */
#pragma once

#include "report/page/roster.h"
#include "report/page/stack_tree.h"
#include "report/replay/replay.h"

struct picture;

struct picture *picture_create(struct trace *trace, struct replay *replay,
			       const struct roster *roster, struct stack_tree *tree);
void picture_destroy(struct picture *picture);

/*
 * Notes how a space looks from a stop on. `changed` is where pages came or went since its last
 * sample, or NULL for nowhere. Returns the regions and runs of pages that it visited.
 */
uint64_t picture_sample(struct picture *picture, const struct space *space,
			const struct region_map *changed, uint32_t stop);
/* The space is gone at this stop. */
void picture_end_space(struct picture *picture, uint32_t space, uint32_t stop);

uint32_t picture_region_count(const struct picture *picture);
uint32_t picture_sample_count(const struct picture *picture);

/* Writes the `count` regions that held the most. `stops` is the number of all stops. */
void picture_write(const struct picture *picture, uint32_t count, uint32_t stops,
		   struct pruned_tree *pruned, struct json *json);
