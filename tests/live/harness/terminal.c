#include "live.h"

#include <fcntl.h>
#include <pty.h>
#include <utmp.h>

static void terminal_destroy(void *data)
{
	struct terminal *terminal = data;

	close(terminal->master);
	g_string_free(terminal->shown, true);
	g_free(terminal);
}

static void take_terminal(void *slave)
{
	login_tty(*(int *)slave);
}

struct terminal *terminal_start(const char *format, ...)
{
	struct terminal *terminal = g_new0(struct terminal, 1);
	int slave;

	assert_return_code(openpty(&terminal->master, &slave, NULL, NULL,
				   &(struct winsize){.ws_row = 40, .ws_col = 120}),
			   errno);
	fcntl(terminal->master, F_SETFL, O_NONBLOCK);
	fcntl(terminal->master, F_SETFD, FD_CLOEXEC);
	terminal->shown = g_string_new(NULL);
	keep(terminal, terminal_destroy);
	terminal->child =
		start_prepared(take_terminal, &slave, "env TERM=xterm %s", FORMATTED(format));
	close(slave);
	return terminal;
}

void terminal_type(struct terminal *terminal, const char *keys)
{
	assert_int_equal(write(terminal->master, keys, strlen(keys)), strlen(keys));
}

const char *terminal_output(struct terminal *terminal)
{
	char buffer[4096];
	ssize_t length;

	while ((length = read(terminal->master, buffer, sizeof(buffer))) > 0)
		g_string_append_len(terminal->shown, buffer, length);
	return terminal->shown->str;
}

void terminal_await(struct terminal *terminal, const char *wanted)
{
	AWAIT(strstr(terminal_output(terminal), wanted) || child_has_ended(terminal->child));
	assert_contains(terminal_output(terminal), wanted);
}
