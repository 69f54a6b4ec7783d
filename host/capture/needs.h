/* Telling `cache gc` which files of the store a recording's report needs. */
#pragma once

#include "host/profile/profile.h"
#include "symfs/writer.h"

void needs_note(const Symfs *symfs, const char *recording, const Profile *profile);
