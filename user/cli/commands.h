/* The commands. Each gets "rssblame NAME" as argv[0], and returns the exit status. */
#pragma once

int command_report(int argc, char **argv);
int command_maps(int argc, char **argv);
int command_history(int argc, char **argv);
int command_timeline(int argc, char **argv);
int command_top(int argc, char **argv);
int command_heap(int argc, char **argv);
int command_info(int argc, char **argv);
int command_symbolize(int argc, char **argv);
int command_record(int argc, char **argv); /* without a NAME, the one-shot form */
int command_mark(int argc, char **argv);
int command_doctor(int argc, char **argv);
