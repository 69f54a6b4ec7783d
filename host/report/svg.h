/* A flame graph as a plain picture. It has no script, so tickets and CI pages show it whole. */
#pragma once

#include "host/report/report.h"

bool report_svg(const Profile *profile, const ReportOptions *options, FILE *out, GError **error);
