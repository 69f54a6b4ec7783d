/* The last step of analysis: names what the samplers hit, and merges their tables into a profile.
 */
#pragma once

#include "host/analyze/pass.h"

void builder_run(const Pass *pass);
