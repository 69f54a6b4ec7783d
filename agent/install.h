/* The agent's own file on the device. */
#pragma once

#include "agent/system.h"

/* Checks that the file just uploaded to `upload` is whole, and gives it its lasting name, which
 * says what `build` it is. `path` becomes that name. */
bool install_self(const char *upload, const char *content_hash, const char *build, Path *path);

/* Removes the uploads that dead hosts left unfinished beside the agent at `path`. */
void install_remove_stale_uploads(const char *path);

/* Removes this user's agents and unfinished uploads from `folder`, with a line for each. */
void install_remove_all(const char *folder, Buffer *removed);
