#include "agent/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/bulk.h"
#include "agent/settings.h"
#include "agent/system.h"
#include "proto/memory.h"

#define KPTR_RESTRICT "/proc/sys/kernel/kptr_restrict"

/* The fields of a line of /proc/modules. */
enum {
    MODULE_NAME,
    MODULE_SIZE,
    MODULE_ADDRESS = 5,
    MODULE_FIELDS
};

typedef struct {
    Buffer id;
    Buffer kallsyms;
    Buffer modules;
} Snapshot;

static bool next_module(char **text, const char *fields[MODULE_FIELDS])
{
    char *line = strsep(text, "\n");
    for (size_t i = 0; i < MODULE_FIELDS; i++) {
        fields[i] = strsep(&line, " ");
        if (!fields[i])
            return false;
    }
    return true;
}

void kernel_put_id(Buffer *out)
{
    AUTO_BUFFER boot = {0};
    AUTO_BUFFER modules = {0};
    AUTO_BUFFER facts = {0};
    /* Without a boot id, nothing says that an earlier capture still holds. */
    if (!*boot_id_read(&boot))
        buffer_u64(&facts, clock_wall_ns(clock_now_ns()));
    buffer_put(&facts, boot.data, boot.size);
    file_read("/proc/modules", &modules);
    const char *fields[MODULE_FIELDS];
    for (char *text = buffer_text(&modules); next_module(&text, fields);) {
        /* Addresses may be hidden now, but a module that was loaded again has a new sysfs inode. */
        struct stat status = {0};
        stat(path_format("/sys/module/%s", fields[MODULE_NAME]).text, &status);
        buffer_printf(&facts, " %s %s %" PRIu64, fields[MODULE_NAME], fields[MODULE_SIZE],
                      (uint64_t)status.st_ino);
    }
    const Identity digest = identity_from_content(facts.data, facts.size);
    buffer_string(out, strchr(identity_text(&digest).text, '-') + 1);
}

/* False if the symbol is absent; its address is zero if it is hidden. */
static bool find_symbol(Buffer *kallsyms, const char *name, uint64_t *address)
{
    const char *text = buffer_text(kallsyms);
    const char *line = strstr(text, path_format(" %s\n", name).text);
    if (!line)
        return false;
    while (line > text && line[-1] != '\n')
        line--;
    *address = strtoull(line, NULL, 16);
    return true;
}

static bool read_kallsyms(Buffer *kallsyms, Failure *failure)
{
    enum {
        ENOUGH_FOR_STEXT = 64 << 10
    };
    AUTO_FD fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAILED(failure, CAUSE_HIDDEN_KERNEL, "cannot read /proc/kallsyms");
    /* The whole file is slow to produce, so a hidden one is given up early. */
    ssize_t length;
    while (kallsyms->size < ENOUGH_FOR_STEXT &&
           (length = read(fd, buffer_reserve(kallsyms, ENOUGH_FOR_STEXT), ENOUGH_FOR_STEXT)) > 0)
        kallsyms->size += (size_t)length;
    uint64_t start = 0;
    const bool hidden = find_symbol(kallsyms, "_stext", &start) && !start;
    if (!hidden && !fd_read_all(fd, kallsyms))
        return FAILED(failure, CAUSE_OTHER, "cannot read /proc/kallsyms");
    errno = 0;
    return (find_symbol(kallsyms, "_stext", &start) && start) ||
           FAILED(failure, CAUSE_HIDDEN_KERNEL, "/proc/kallsyms hides its addresses");
}

/* ARM kernels put a module's call stubs after its last function, with no symbol to end that. */
static void add_module_stubs(Buffer *kallsyms, const Buffer *module_list)
{
    static const char *const sections[] = {".plt", ".text.ftrace_trampoline"};
    AUTO_BUFFER modules = {0};
    AUTO_BUFFER line = {0};
    buffer_put(&modules, module_list->data, module_list->size);
    const char *fields[MODULE_FIELDS];
    for (char *text = buffer_text(&modules); next_module(&text, fields);) {
        const char *name = fields[MODULE_NAME];
        for (size_t i = 0; i < COUNT_OF(sections); i++) {
            const char *address = file_read_line(
                path_format("/sys/module/%s/sections/%s", name, sections[i]).text, &line);
            if (address && strtoull(address, NULL, 16))
                buffer_printf(kallsyms, "%s t %s\t[%s]\n", address + strlen("0x"), sections[i],
                              name);
        }
    }
}

static bool snapshot_take(Snapshot *snapshot, Failure *failure)
{
    enum {
        ATTEMPTS = 3
    };
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        snapshot->id.size = snapshot->kallsyms.size = snapshot->modules.size = 0;
        kernel_put_id(&snapshot->id);
        if (!read_kallsyms(&snapshot->kallsyms, failure))
            return false;
        file_read("/proc/modules", &snapshot->modules);
        add_module_stubs(&snapshot->kallsyms, &snapshot->modules);
        AUTO_BUFFER id_after = {0};
        AUTO_BUFFER boot = {0};
        kernel_put_id(&id_after);
        if (strcmp(buffer_text(&id_after), buffer_text(&snapshot->id)) == 0 ||
            !*boot_id_read(&boot))
            return true;
    }
    errno = 0;
    return FAILED(failure, CAUSE_OTHER, "modules kept changing while kallsyms was read");
}

/* Root sees addresses at 1. The setting is held even if it is that low already, because another job
 * may have lowered it and be about to put it back. */
static bool snapshot_take_unrestricted(Snapshot *snapshot, Failure *failure)
{
    AUTO_BUFFER value = {0};
    if (geteuid() != 0 || !file_read_line(KPTR_RESTRICT, &value) ||
        strcmp(buffer_text(&value), "0") == 0)
        return snapshot_take(snapshot, failure);
    int hold = setting_hold(KPTR_RESTRICT, "1", failure);
    const bool taken = snapshot_take(snapshot, failure);
    fd_close(&hold);
    AUTO_BUFFER restored = {0};
    return settings_restore(&restored, failure) && taken;
}

/* Where SELinux keeps even root from kptr_restrict, init lowers it on request. */
static bool snapshot_take_through_init(Snapshot *snapshot, Failure *failure)
{
    if (geteuid() != 0 || failure->error.cause != CAUSE_HIDDEN_KERNEL)
        return false;
    Failure refusal;
    int hold = setting_hold("security.lower_kptr_restrict", "1, " KPTR_RESTRICT "=0", &refusal);
    const bool taken = hold >= 0 && snapshot_take(snapshot, failure);
    fd_close(&hold);
    AUTO_BUFFER restored = {0};
    return settings_restore(&restored, failure) && taken;
}

static void put_region(Buffer *layout, const char *name, uint64_t start, uint64_t end,
                       const char *notes_path)
{
    AUTO_BUFFER notes = {0};
    file_read(notes_path, &notes);
    const Identity build_id = identity_from_notes(notes.data, notes.size);
    buffer_printf(layout, "%s %" PRIx64 " %" PRIx64 " %s\n", name, start, end,
                  identity_text(&build_id).text);
}

static void put_layout(Snapshot *snapshot, Buffer *out)
{
    uint64_t start = 0;
    uint64_t end = UINT64_MAX;
    const char *reference = find_symbol(&snapshot->kallsyms, "_text", &start) ? "_text" : "_stext";
    find_symbol(&snapshot->kallsyms, reference, &start);
    find_symbol(&snapshot->kallsyms, "_etext", &end);
    put_region(out, reference, start, end, "/sys/kernel/notes");
    const char *fields[MODULE_FIELDS];
    for (char *text = buffer_text(&snapshot->modules); next_module(&text, fields);) {
        const char *name = fields[MODULE_NAME];
        start = strtoull(fields[MODULE_ADDRESS], NULL, 16);
        if (start)
            put_region(out, name, start, start + strtoull(fields[MODULE_SIZE], NULL, 10),
                       path_format("/sys/module/%s/notes/.note.gnu.build-id", name).text);
    }
    buffer_u8(out, '\0');
}

bool kernel_send(Outbox *outbox, Buffer *reply, Failure *failure)
{
    Snapshot snapshot = {0};
    const bool taken = snapshot_take_unrestricted(&snapshot, failure) ||
                       snapshot_take_through_init(&snapshot, failure);
    if (taken) {
        bulk_send_data(outbox, buffer_cursor(&snapshot.kallsyms));
        buffer_string(reply, buffer_text(&snapshot.id));
        buffer_string(reply, buffer_text(&snapshot.modules));
        put_layout(&snapshot, reply);
    }
    buffer_clear(&snapshot.id);
    buffer_clear(&snapshot.kallsyms);
    buffer_clear(&snapshot.modules);
    return taken;
}
