/* A service that frees all that it allocates for an order, except for one small receipt. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ORDERS = 200000, IN_FLIGHT = 200, RECEIPT_BYTES = 200 };

static char *in_flight[IN_FLIGHT];
static char *last_receipt;

static char *parse_order(size_t length)
{
	return memset(malloc(length), 'o', length);
}

static void write_receipt(int number)
{
	last_receipt = malloc(RECEIPT_BYTES);
	snprintf(last_receipt, RECEIPT_BYTES, "order %d", number);
}

int main(void)
{
	for (int number = 0; number < ORDERS; number++) {
		char **order = &in_flight[random() % IN_FLIGHT];

		free(*order);
		*order = parse_order(1000 + random() % 8000);
		write_receipt(number);
		if (number % 200 == 0)
			usleep(1000);
	}
	return 0;
}
