/*
 * The shell and other programs know only the recorder. This passes their signals and the terminal
 * on to the command, and its stops back to them, as if the command stood in the recorder's place.
 */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct job;

/* The recorder must have blocked the signals of job control. */
struct job *job_create(pid_t command);
/* Call it when the command has exited. It takes the terminal back. */
void job_destroy(struct job *job);

/* With `to_group`, a process sent the signal to our whole group. */
void job_pass_signal(struct job *job, const struct signalfd_siginfo *signal, bool to_group);
/* Stops for as long as the command is stopped by job control. Call it several times a second. */
void job_follow(struct job *job);
