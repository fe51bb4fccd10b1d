/*
 * Weeks of a machine's life in a short time: `soak SECONDS ACTIVITY=RATE...`.
 *
 * Each activity has a process of its name, and takes RATE turns a second, or as many as it can.
 * Then it prints "ACTIVITY PID TURNS", and stands still until stdin ends. Only `leak` grows, by a
 * page a turn. Plug-ins are written to the working directory.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pages.h"

#define NUMBER_MARK "XXXXXXXXXXXXXXXX"
/* A plug-in's file outlasts its use by so many turns, so that a recorder can still read it. */
#define PLUGIN_FILES 64
#define CODE_PAGES 64

__asm__(".pushsection .rodata\n"
	"plugin_start: .incbin \"plugin.so\"\n"
	"plugin_end:\n"
	".popsection");
extern const char plugin_start[], plugin_end[];

static char perf_map_path[32];

FRAME void use_memory(void)
{
	struct area area = map_pages(4);

	touch(area);
	unmap(area);
}

/* Every second one runs a program. */
static void start_process(size_t turn)
{
	pid_t child = fork();
	char argument[64];

	if (child == 0) {
		use_memory();
		if (turn % 2 == 0)
			_exit(0);
		snprintf(argument, sizeof(argument), "--job=%zu-%lx", turn, turn * LARGE_PRIME);
		err(execl("/bin/true", "true", argument, NULL), "true");
	}
	if (child < 0 || waitpid(child, NULL, 0) < 0)
		err(1, "fork");
}

static void *serve(void *turn)
{
	char name[16];

	snprintf(name, sizeof(name), "worker-%zx", (size_t)turn);
	prctl(PR_SET_NAME, name);
	use_memory();
	return NULL;
}

static void start_thread(size_t turn)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, serve, (void *)turn) != 0)
		errx(1, "cannot start a thread");
	pthread_join(thread, NULL);
}

static const char *plugin_path(size_t turn)
{
	static char path[64];

	snprintf(path, sizeof(path), "./plugin-%zu.so", turn);
	return path;
}

static void write_plugin(size_t turn)
{
	size_t size = plugin_end - plugin_start, digits = strlen(NUMBER_MARK);
	int fd = open(plugin_path(turn), O_WRONLY | O_CREAT | O_TRUNC, 0644);
	char number[sizeof(NUMBER_MARK)];

	snprintf(number, sizeof(number), "%016zx", turn);
	if (fd < 0 || write(fd, plugin_start, size) != (ssize_t)size)
		err(1, "%s", plugin_path(turn));
	for (const char *at = plugin_start; (at = memmem(at, plugin_end - at, NUMBER_MARK, digits));
	     at += digits)
		if (pwrite(fd, number, digits, at - plugin_start) < 0)
			err(1, "%s", plugin_path(turn));
	close(fd);
}

static void run_plugin(size_t turn)
{
	struct area area = map_pages(1);
	void (*run)(char *page);
	void *plugin;

	write_plugin(turn);
	plugin = dlopen(plugin_path(turn), RTLD_NOW);
	run = plugin ? dlsym(plugin, "run") : NULL;
	if (!run)
		errx(1, "%s", dlerror());
	run(area.start);
	dlclose(plugin);
	unmap(area);
	if (turn >= PLUGIN_FILES)
		unlink(plugin_path(turn - PLUGIN_FILES));
}

/* Functions differ in size, so a new one overlaps parts of the old ones in its place. */
static void compile_and_run(size_t turn)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char call[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
	static struct area space;
	static FILE *map;
	static size_t used;
	size_t size = 16 * (1 + turn * LARGE_PRIME % 31);
	char *code;

	if (!map) {
		space = map_pages(CODE_PAGES);
		touch(space);
		snprintf(perf_map_path, sizeof(perf_map_path), "/tmp/perf-%d.map", getpid());
		unlink(perf_map_path);
		map = fopen(perf_map_path, "wx");
		if (!map || mprotect(space.start, CODE_PAGES * PAGE, PROT_WRITE | PROT_EXEC) != 0)
			err(1, "cannot start the JIT");
	}
	if (used + size > CODE_PAGES * PAGE)
		used = 0;
	code = memcpy(space.start + used, call, sizeof(call));
	used += size;
	fprintf(map, "%lx %zx jitted_%zu\n", (unsigned long)code, size, turn);
	fflush(map);
	((void (*)(void (*)(void)))code)(use_memory);
}

FRAME void leak_slowly(size_t turn)
{
	*(volatile size_t *)map_small_pages(1).start = turn;
}

static const struct activity {
	const char *name;
	void (*take_turn)(size_t turn);
} activities[] = {
	{"processes", start_process}, {"threads", start_thread}, {"plugins", run_plugin},
	{"jit", compile_and_run},     {"leak", leak_slowly},
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double time)
{
	struct timespec until = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

_Noreturn static void live(const struct activity *activity, double rate, double seconds)
{
	double start = now();
	size_t turn = 0;

	prctl(PR_SET_NAME, activity->name);
	for (; (double)turn < rate * seconds && now() < start + seconds; turn++) {
		sleep_until(start + (double)turn / rate);
		activity->take_turn(turn);
	}
	dprintf(STDOUT_FILENO, "%s %d %zu\n", activity->name, getpid(), turn);
	/* A reader then sees the output end, also if another activity has failed. */
	close(STDOUT_FILENO);
	while (getchar() != EOF)
		;
	if (*perf_map_path)
		unlink(perf_map_path);
	exit(0);
}

_Noreturn static void usage(void)
{
	errx(2, "usage: soak SECONDS {processes|threads|plugins|jit|leak}=RATE...");
}

static double positive(const char *text)
{
	double number = text ? strtod(text, NULL) : 0;

	if (!(number > 0))
		usage();
	return number;
}

static const struct activity *find_activity(const char *name)
{
	for (size_t i = 0; i < sizeof(activities) / sizeof(*activities); i++)
		if (strcmp(name, activities[i].name) == 0)
			return &activities[i];
	usage();
}

int main(int argc, char **argv)
{
	double seconds = positive(argc > 2 ? argv[1] : NULL);
	bool failed = false;

	for (int i = 2; i < argc; i++) {
		char *value = strdupa(argv[i]);
		const struct activity *activity = find_activity(strsep(&value, "="));
		double rate = positive(value);
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (child == 0)
			live(activity, rate, seconds);
	}
	close(STDOUT_FILENO);
	for (int status; wait(&status) > 0;)
		failed |= status != 0;
	return failed;
}
