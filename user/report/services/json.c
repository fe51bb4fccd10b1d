#include "report/services/json.h"

#include "query/services/trends.h"

static void write_service(struct json *json, const struct service_trend *trend)
{
	const struct rising_site *first = &trend->sites[0];

	json_begin_object(json, NULL);
	json_string(json, "service", trend->service->name);
	json_string(json, "comm", trend->service->comm);
	json_begin_array(json, "pids");
	for (guint i = 0; i < trend->processes->len; i++)
		json_int(json, NULL,
			 ((const struct trace_process *)trend->processes->pdata[i])->pid);
	json_end_array(json);
	json_string(json, "trend", shape_names[trend->shape]);
	json_int(json, "grown_bytes", trend->rss_grown);
	json_int(json, "rss", trend->rss);
	if (shape_rises(trend->shape)) {
		json_int(json, "bytes_per_second", trend->rate);
		json_bool(json, "estimated", trend->is_estimate);
		json_string(json, "site", first->site ? first->site->frame.name : NULL);
		json_bool(json, "holder_known",
			  first->site && !first->is_copier && !part_is_heap(first->part));
		json_bool(json, "copy_on_write", trend->is_copying);
	}
	json_end_object(json);
}

void services_write_json(struct json *json, const GArray *trends)
{
	guint rising = count_rising(trends);

	json_begin_array(json, "rising");
	for (guint i = 0; i < rising; i++)
		write_service(json, service_trend_at(trends, i));
	json_end_array(json);
	json_begin_array(json, "services");
	for (guint i = 0; i < trends->len; i++)
		write_service(json, service_trend_at(trends, i));
	json_end_array(json);
}
