/* The report as one HTML file: the page's assets, and its data as JSON. */
#pragma once

#include "report/query/report.h"

report_writer html_write;
