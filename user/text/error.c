#include "text/error.h"

G_DEFINE_QUARK(rssblame_report_error, report_error)
