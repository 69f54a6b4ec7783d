/* The gzipped protocol buffer that pprof, Pyroscope and Parca read; see pprof.proto. */
#pragma once

#include "host/report/report.h"

/* The profile needs addresses and lines. */
bool report_pprof(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
