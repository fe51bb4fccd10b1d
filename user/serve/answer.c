#include "serve/answer.h"

#include <malloc.h>

#include "serve/endpoints.h"
#include "text/error.h"
#include "text/escape.h"

/* Each profile is made afresh. They get a third of the time, so that /metrics is still answered. */
#define PROFILE_SHARE 3
#define MOST_DEBT (4 * G_USEC_PER_SEC)

struct request {
	struct MHD_Connection *connection;
	const char *method, *path;
	const struct endpoint *endpoint;
	struct selection_spec spec;
	GError *error;
};

static const char **field_named(struct selection_spec *spec, const char *name)
{
	if (g_str_equal(name, "pid"))
		return &spec->pids;
	if (g_str_equal(name, "comm"))
		return &spec->comm;
	return g_str_equal(name, "cgroup") ? &spec->cgroup : NULL;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind G_GNUC_UNUSED,
				      const char *name, const char *value)
{
	struct request *request = context;
	const char **field = field_named(&request->spec, name);

	/* Scrapers of Go programs send it, and it changes nothing here. */
	if (g_str_equal(name, "gc"))
		return MHD_YES;
	if (!request->endpoint->is_profile)
		usage_fail(&request->error, "%s takes no parameters.", request->path);
	else if (!field)
		usage_fail(&request->error, "there is no parameter '%s'. Give pid, comm or cgroup.",
			   name);
	else if (*field || !value || !*value)
		usage_fail(&request->error, "give %s once, and with a value.", name);
	else
		*field = value;
	return request->error ? MHD_NO : MHD_YES;
}

static unsigned write_selected(struct snapshot *snapshot, struct request *request, FILE *out)
{
	g_autoptr(Selection) selection =
		selection_create(snapshot->trace, &request->spec, &request->error);

	if (!selection)
		return g_error_matches(request->error, REPORT_ERROR, REPORT_ERROR_USAGE)
			       ? MHD_HTTP_BAD_REQUEST
			       : MHD_HTTP_NOT_FOUND;
	return request->endpoint->write(snapshot, selection, out, &request->error)
		       ? MHD_HTTP_OK
		       : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static unsigned write_rationed(struct answerer *answerer, struct request *request, FILE *out)
{
	int64_t began = g_get_monotonic_time();
	unsigned status;

	if (answerer->paid_at - began > MOST_DEBT) {
		report_fail(&request->error, "too many profiles were asked for. Try again later.");
		return MHD_HTTP_TOO_MANY_REQUESTS;
	}
	status = write_selected(answerer->snapshot, request, out);
	answerer->paid_at =
		MAX(answerer->paid_at, began) + PROFILE_SHARE * (g_get_monotonic_time() - began);
	return status;
}

/* Returns the status. What is wrong with a request is found before it costs a snapshot. */
static unsigned write_body(struct answerer *answerer, struct request *request, FILE *out)
{
	GError **error = &request->error;

	if (!g_str_equal(request->method, "GET") && !g_str_equal(request->method, "HEAD")) {
		usage_fail(error, "only GET and HEAD are answered.");
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	}
	request->endpoint = endpoint_at(request->path, error);
	if (!request->endpoint)
		return MHD_HTTP_NOT_FOUND;
	MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter,
				  request);
	if (*error)
		return MHD_HTTP_BAD_REQUEST;
	answerer_forget_old(answerer);
	if (!answerer->snapshot)
		answerer->snapshot = snapshot_fetch(answerer->recorder);
	if (!answerer->snapshot->result) {
		*error = g_error_copy(answerer->snapshot->failure);
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	}
	return request->endpoint->is_profile ? write_rationed(answerer, request, out)
					     : write_selected(answerer->snapshot, request, out);
}

/* With "X-Go-Pprof", `go tool pprof` shows the text. */
static void add_headers(struct MHD_Response *response, const struct request *request)
{
	MHD_add_response_header(response, "Content-Type",
				request->error ? "text/plain; charset=utf-8"
					       : request->endpoint->content_type);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Allow", "GET, HEAD");
	if (request->error)
		MHD_add_response_header(response, "X-Go-Pprof", "1");
}

enum MHD_Result answer_request(struct answerer *answerer, struct MHD_Connection *connection,
			       const char *method, const char *path)
{
	struct request request = {connection, method, .path = path};
	g_autofree char *body = NULL;
	size_t size;
	FILE *out = open_memstream(&body, &size);
	struct MHD_Response *response = NULL;
	enum MHD_Result result = MHD_NO;
	unsigned status;

	if (!out)
		return MHD_NO;
	status = write_body(answerer, &request, out);
	if (request.error) {
		g_autofree char *message = plain_text(request.error->message);

		fprintf(out, "rssblame: %s\n", message);
	}
	if (!(ferror(out) | fclose(out)))
		response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);
	if (response) {
		add_headers(response, &request);
		result = MHD_queue_response(connection, status, response);
		MHD_destroy_response(response);
	}
	g_clear_error(&request.error);
	return result;
}

void answerer_forget_old(struct answerer *answerer)
{
	if (!answerer->snapshot || g_get_monotonic_time() < answerer->snapshot->expiry)
		return;
	g_clear_pointer(&answerer->snapshot, snapshot_destroy);
	malloc_trim(0);
}
