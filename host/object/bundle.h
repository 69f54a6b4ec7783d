/* A bundle is a copy of the files that name and unwind some binaries, laid out so that another
 * machine finds them by the usual search, and checks them in the usual way:
 *
 *     symfs/.devprof/   a store (symfs.h): binaries by identity, and our own kernel and JIT files
 *     symfs/PATH        what another tool's recording gives only a path for
 *     debug/N/NAME      separate debug files
 *     kallsyms, vmlinux
 */
#pragma once

#include "host/object/binary.h"

/* Maps each file's path in the bundle to its GBytes. `wanted` and `all` hold Binary; `all` is every
 * binary of the recording. `left_out` gets the wanted ones that have a file here, but could not be
 * told from another elsewhere. */
GTree *bundle_gather(BinarySet *set, const GPtrArray *wanted, const GPtrArray *all,
                     GPtrArray *left_out, GError **error);

/* As binary_set_new, with the bundle in `folder` behind what the user named. */
BinarySet *bundle_open(const char *folder, const SymbolPaths *paths, const BinaryOrigin *origin,
                       GError **error);
