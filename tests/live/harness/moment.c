#include "live.h"

#include <fcntl.h>
#include <sys/socket.h>

enum { TEST_END, WORKLOAD_END };

static int channel[2];

static void channel_close(void *unused)
{
	(void)unused;
	close(channel[TEST_END]);
	close(channel[WORKLOAD_END]);
}

void channel_open(void)
{
	int on = 1;

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel), errno);
	keep(NULL, channel_close);
	fcntl(channel[TEST_END], F_SETFD, FD_CLOEXEC);
	/* The kernel then names each sender by its PID here, even one in a container. */
	setsockopt(channel[TEST_END], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
	g_setenv(CHANNEL_VARIABLE, text("%d", channel[WORKLOAD_END]), true);
}

/* The sender's PID, or 0 if no note is waiting. */
static pid_t receive_note(struct note *note)
{
	struct ucred sender;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(sender))];
	struct msghdr message = {
		.msg_iov = &(struct iovec){note, sizeof(*note)},
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(channel[TEST_END], &message, MSG_DONTWAIT) != sizeof(*note))
		return 0;
	memcpy(&sender, CMSG_DATA((struct cmsghdr *)control), sizeof(sender));
	return sender.pid;
}

static const char *first_argument(pid_t pid)
{
	g_autofree char *words = NULL;
	gsize length = 0;

	g_file_get_contents(text("/proc/%d/cmdline", pid), &words, &length, NULL);
	return length && strlen(words) + 1 < length ? text("%s", words + strlen(words) + 1)
						    : text("process %d", pid);
}

static struct moment *moment_create(pid_t pid, const char *mark)
{
	struct moment *moment = keep(g_new0(struct moment, 1), g_free);

	moment->mark = text("%s", mark);
	moment->title = text("@%s of %s", mark, first_argument(pid));
	moment->pid = pid;
	moment->kernel = kernel_footprint(pid);
	moment->smaps = kernel_file(pid, "smaps");
	moment->claims = keep(g_array_new(false, false, sizeof(struct claim)),
			      (GDestroyNotify)g_array_unref);
	return moment;
}

static struct claim *claim_for(GArray *claims, const struct note *note)
{
	for (guint i = 0; i < claims->len; i++) {
		struct claim *claim = &g_array_index(claims, struct claim, i);

		if (claim->type == note->type && strcmp(claim->frame, note->name) == 0)
			return claim;
	}
	g_array_append_vals(
		claims, &(struct claim){.type = note->type, .frame = text("%s", note->name)}, 1);
	return &g_array_index(claims, struct claim, claims->len - 1);
}

static void weigh_claims(struct moment *moment, const GArray *notes)
{
	for (guint i = 0; i < notes->len; i++) {
		const struct note *note = &g_array_index(notes, struct note, i);
		struct claim *claim = claim_for(moment->claims, note);

		claim->claimed += note->length;
		claim->resident += kernel_resident(moment->pid, note->start, note->length);
	}
}

const struct moment *next_hold(struct child *child)
{
	g_autoptr(GArray) notes = g_array_new(false, false, sizeof(struct note));
	struct moment *moment;
	struct note note;
	pid_t sender;

	for (;;) {
		AWAIT((sender = receive_note(&note)) || child_has_ended(child));
		if (!sender)
			return NULL;
		if (note.type == NOTE_HOLD)
			break;
		g_array_append_val(notes, note);
	}
	moment = moment_create(sender, note.name);
	weigh_claims(moment, notes);
	return moment;
}

const struct moment *await_hold(struct child *child, const char *mark)
{
	const struct moment *moment = next_hold(child);

	if (!moment)
		live_fail("the workload ended before it held at @%s", mark);
	assert_string_equal(moment->mark, mark);
	return moment;
}

void release_hold(void)
{
	assert_int_equal(write(channel[TEST_END], "", 1), 1);
}

const struct moment *mark_moment(pid_t pid, const char *mark)
{
	rssblame("mark %s", mark);
	return moment_create(pid, mark);
}
