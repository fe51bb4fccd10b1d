/* One pass over a trace that stops at every moment, and between them as often as it can afford. */
#pragma once

#include "report/page/books.h"
#include "report/page/picture.h"
#include "report/page/stops.h"

/* All that the page holds. */
typedef struct page_data {
	struct roster *roster;
	GArray *moments; /* struct moment */
	GArray *stops;	 /* struct stop */
	uint64_t period; /* between the regular stops */
	bool thinned;	 /* some of those were left out */
	struct stack_tree *tree;
	struct books *books;
	struct picture *picture;
	struct replay *replay;
} PageData;

struct page_data *page_data_create(const struct report *report, GError **error);
void page_data_destroy(struct page_data *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageData, page_data_destroy)
