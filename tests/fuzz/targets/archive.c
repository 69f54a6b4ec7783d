/* A zip file as it is; or members to pack into one, each a name, a u16 size and the content. The
 * second way gets changes past the checksums. */
#include "host/perfdata/archive.h"
#include "tests/fuzz/harness.h"

#define ARCHIVE "own.zip"

static bool pack(Cursor members)
{
    g_autoptr(ArchiveWriter) writer = archive_writer_open(ARCHIVE, NULL);
    while (cursor_left(&members)) {
        const char *name = cursor_string(&members);
        const Cursor content = cursor_slice(&members, cursor_u16(&members));
        g_autoptr(GBytes) bytes = g_bytes_new(content.at, cursor_left(&content));
        if (!members.failed && !archive_writer_add(writer, name, bytes, NULL))
            return false;
    }
    return archive_writer_finish(writer, NULL);
}

void fuzz_archive(Cursor input)
{
    if (cursor_left(&input) && *input.at == 'P')
        fuzz_write(ARCHIVE, input);
    else if (!pack(input))
        return;
    fuzz_report(ARCHIVE, 0);
}
