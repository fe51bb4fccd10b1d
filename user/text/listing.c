#include "text/listing.h"

#define MAX_ITEMS 12

struct listing {
	char *items[MAX_ITEMS + 1]; /* ends in NULL */
	unsigned count;
	bool has_more;
};

struct listing *listing_create(void)
{
	return g_new0(struct listing, 1);
}

void listing_destroy(struct listing *listing)
{
	for (unsigned i = 0; listing && i < listing->count; i++)
		g_free(listing->items[i]);
	g_free(listing);
}

void listing_add(struct listing *listing, const char *format, ...)
{
	g_autofree char *item = NULL;
	va_list arguments;

	if (listing->has_more)
		return;
	va_start(arguments, format);
	item = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	if (!*item || g_strv_contains((const char *const *)listing->items, item))
		return;
	if (listing->count == MAX_ITEMS)
		listing->has_more = true;
	else
		listing->items[listing->count++] = g_steal_pointer(&item);
}

bool listing_is_empty(const struct listing *listing)
{
	return !listing->count;
}

char *listing_text(const struct listing *listing, const char *things)
{
	g_autofree char *items = g_strjoinv(", ", (char **)listing->items);

	if (!listing->count)
		return g_strdup_printf("It has no %s.", things);
	return g_strdup_printf("Its %s are: %s%s.", things, items,
			       listing->has_more ? ", and more that `rssblame info` lists" : "");
}
