/* What `collect status` prints. */
#pragma once

#include "host/capture/collect.h"

void collect_status_print(const CollectStatus *status, FILE *out);
void collect_status_print_json(const CollectStatus *status, FILE *out);
