/* The codec's promise, for samples of any shape. */
#pragma once

#include "proto/cursor.h"

/* Makes samples from the bytes of `recipe`, whatever they are. Each goes through one encoder and
 * decoder, and must come back as it was, less what a filter drops. */
bool samples_survive_round_trip(Cursor recipe);
