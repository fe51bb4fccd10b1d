/* Writes through a pointer into a table that it has closed, and crashes. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Only a hint, so that every run has the same addresses. */
#define TABLE_ADDRESS ((void *)0x5000000000)

enum { TABLE_BYTES = 1 << 20 };

static char *open_table(void)
{
	char *table = mmap(TABLE_ADDRESS, TABLE_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		abort();
	return memset(table, 1, TABLE_BYTES);
}

static void seal_table(char *table)
{
	mprotect(table, TABLE_BYTES, PROT_READ);
}

static void close_table(char *table)
{
	munmap(table, TABLE_BYTES);
}

static void update_entry(char *entry)
{
	*entry = 2;
}

int main(void)
{
	char *table = open_table();

	seal_table(table);
	close_table(table);
	update_entry(table + 0x2010);
	return 0;
}
