/* Writes JSON as a stream. `key` is NULL within an array and for the outermost value. */
#pragma once

#include <stdio.h>

#include "query/stacks/stack_texts.h"

#define JSON_VERSION 1

/* Start with `struct json json = {.out = file};`. It needs no clean-up. */
struct json {
	FILE *out;
	unsigned depth;
	bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL gives null. */
void json_string(struct json *json, const char *key, const char *text);
void json_int(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_seconds(struct json *json, const char *key, uint64_t nanoseconds);
/* As a string, "0x7f12...", because many readers hold numbers in 53 bits. */
void json_address(struct json *json, const char *key, uint64_t address);
/* A value that is JSON already. */
void json_ready(struct json *json, const char *key, const char *text);

/* Opens the outermost object, with "version", "complete" and the losses that every output has. */
void json_begin_document(struct json *json, const struct trace *trace);
/* "pid", and "process", the same as --pid takes it: "123#2". */
void json_process(struct json *json, const struct trace_process *process);
/* An array of frames, root first and on one line, for json_ready(). */
stack_renderer render_json_frames;
