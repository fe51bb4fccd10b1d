/* The soak's plug-in. Each copy gets a number in place of the Xs, here and in its build ID. */
void run(volatile char *page);

__attribute__((noinline)) static void plugin_XXXXXXXXXXXXXXXX(volatile char *page)
{
	*page = 1;
}

void run(volatile char *page)
{
	plugin_XXXXXXXXXXXXXXXX(page);
}
