/* Picks the scenario, and talks to the test. */
#include "workload.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rssblame.h"

#define MAX_SCENARIOS 64

static struct scenario {
	const char *name;
	void (*body)(void);
} scenarios[MAX_SCENARIOS];
static int scenario_count;
static char **arguments;
static int argument_count;
static int channel = -1;

void scenario_register(const char *name, void (*body)(void))
{
	MUST(scenario_count < MAX_SCENARIOS);
	scenarios[scenario_count++] = (struct scenario){name, body};
}

void give_up(const char *condition, const char *file, int line)
{
	err(EXIT_FAILURE, "%s:%d: %s", file, line, condition);
}

const char *argument(int index)
{
	MUST(index < argument_count);
	return arguments[index];
}

unsigned long number_argument(int index)
{
	return strtoul(argument(index), NULL, 0);
}

static void send_note(enum note_type type, const char *name, const void *start, size_t length)
{
	struct note note = {type, (uintptr_t)start, length, {0}};

	strncpy(note.name, name, sizeof(note.name) - 1);
	MUST(channel < 0 || write(channel, &note, sizeof(note)) == sizeof(note));
}

void claim(const char *frame, const void *start, size_t length)
{
	send_note(NOTE_OWNER, frame, start, length);
}

void claim_nothing(const char *frame)
{
	claim(frame, NULL, 0);
}

void claim_mapper(const char *frame, const void *start, size_t length)
{
	send_note(NOTE_MAPPER, frame, start, length);
}

static inline __attribute__((always_inline)) long transfer(long call, int fd, void *data,
							   size_t size)
{
#ifdef __x86_64__
	__asm__ volatile("syscall"
			 : "+a"(call)
			 : "D"(fd), "S"(data), "d"(size)
			 : "rcx", "r11", "memory");
#else
	__asm__ volatile("int $0x80" : "+a"(call) : "b"(fd), "c"(data), "d"(size) : "memory");
#endif
	return call;
}

/* Within one page and without calls, so that nothing can fault between the mark and the wait. */
static __attribute__((noinline, aligned(1024), flatten)) bool mark_and_wait(int fd,
									    struct note *note)
{
	rssblame_mark(note->name);
	return transfer(SYS_write, fd, note, sizeof(*note)) > 0 &&
	       transfer(SYS_read, fd, note, 1) > 0;
}

void hold(const char *mark)
{
	struct note note = {.type = NOTE_HOLD};

	strncpy(note.name, mark, sizeof(note.name) - 1);
	/* Run by hand, with no test to answer, a workload only makes its marks. */
	MUST(mark_and_wait(channel, &note) || channel < 0);
}

int main(int argc, char **argv)
{
	const char *descriptor = getenv(CHANNEL_VARIABLE);

	if (descriptor)
		channel = strtol(descriptor, NULL, 10);
	for (int i = 0; i < scenario_count; i++) {
		if (argc < 2) {
			puts(scenarios[i].name);
		} else if (strcmp(argv[1], scenarios[i].name) == 0) {
			arguments = argv + 2;
			argument_count = argc - 2;
			warm_up();
			scenarios[i].body();
			return EXIT_SUCCESS;
		}
	}
	if (argc >= 2)
		errx(EXIT_FAILURE, "no scenario is called %s", argv[1]);
	return EXIT_SUCCESS;
}
