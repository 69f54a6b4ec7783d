/* A kernel module is an object file that the kernel links as it loads it. Its addresses here count
 * from where the module was loaded. */
#pragma once

#include "host/object/image.h"

/* "snd_hda" for "[snd_hda]" and for "/lib/modules/snd-hda.ko.xz". For g_free. */
char *module_name(const char *path);

bool module_is_file_name(const char *name);

/* Gives the code sections the addresses that the kernel gives them, and a segment each. Those whose
 * place cannot be told go beyond any real module. */
void module_lay_out(Image *image);

/* Makes the DWARF refer to those addresses. */
void module_relocate_dwarf(Image *image);
