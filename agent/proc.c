#include "agent/proc.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/system.h"
#include "proto/memory.h"

void pids_clear(Pids *pids)
{
    free(pids->ids);
    *pids = (Pids){0};
}

bool pids_contain(const Pids *pids, pid_t id)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->ids[i] == id)
            return true;
    return false;
}

void pids_add_once(Pids *pids, pid_t id)
{
    if (!pids_contain(pids, id))
        ARRAY_PUSH(pids->ids, pids->count) = id;
}

static Pids list_ids(const char *folder)
{
    Pids pids = {0};
    AUTO_BUFFER names = {0};
    folder_list(folder, &names);
    for (Cursor list = buffer_cursor(&names); cursor_left(&list);) {
        const pid_t id = pid_parse(cursor_string(&list));
        if (id)
            ARRAY_PUSH(pids.ids, pids.count) = id;
    }
    return pids;
}

Pids proc_processes(void)
{
    return list_ids("/proc");
}

Pids proc_threads(pid_t pid)
{
    return list_ids(path_format("/proc/%d/task", pid).text);
}

/* A name is the thread name, which the kernel cuts short, or the program's, with or without its
 * folder. An Android app's other processes are called "PACKAGE:suffix". */
static bool has_name(pid_t pid, const char *name)
{
    AUTO_BUFFER text = {0};
    const char *comm = file_read_line(path_format("/proc/%d/comm", pid).text, &text);
    if (comm && strcmp(comm, name) == 0)
        return true;
    const char *program = file_read_line(path_format("/proc/%d/cmdline", pid).text, &text);
    if (!program)
        return false;
    const char *slash = strrchr(program, '/');
    const size_t length = strlen(name);
    const bool is_app =
        strchr(name, '.') && strncmp(program, name, length) == 0 && program[length] == ':';
    return strcmp(program, name) == 0 || (slash && strcmp(slash + 1, name) == 0) || is_app;
}

bool proc_find(const char *id_or_name, Pids *found)
{
    const pid_t id = pid_parse(id_or_name);
    if (id) {
        const bool running = proc_is_running(id);
        if (running)
            pids_add_once(found, (pid_t)proc_status_number(id, "Tgid"));
        return running;
    }
    bool any = false;
    AUTO_PIDS all = proc_processes();
    for (size_t i = 0; i < all.count; i++) {
        if (all.ids[i] != getpid() && has_name(all.ids[i], id_or_name) &&
            proc_is_running(all.ids[i])) {
            pids_add_once(found, all.ids[i]);
            any = true;
        }
    }
    return any;
}

bool proc_is_running(pid_t id)
{
    AUTO_BUFFER status = {0};
    if (!file_read(path_format("/proc/%d/status", id).text, &status))
        return false;
    const char *text = buffer_text(&status);
    return !strstr(text, "\nState:\tZ") || !strstr(text, "\nThreads:\t1\n");
}

bool proc_next_code_mapping(char **text, MappedFile *file)
{
    enum {
        RIGHTS_LENGTH = 5
    }; /* " r-xp" */
    for (char *line; (line = strsep(text, "\n")) && *line;) {
        RecordMapping *mapping = &file->mapping;
        *mapping =
            (RecordMapping){.misc = PERF_RECORD_MISC_USER, .start = strtoull(line, &line, 16)};
        mapping->length = strtoull(line + 1, &line, 16) - mapping->start;
        if (fnmatch(" ??x? *:*", line, 0) != 0)
            continue;
        mapping->prot =
            PROT_EXEC | (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0);
        mapping->flags = line[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
        mapping->pgoff = strtoull(line + RIGHTS_LENGTH, &line, 16);
        file->device = strtoull(line, &line, 16);
        file->device |= strtoull(line + 1, &line, 16) << 32;
        file->inode = strtoull(line, &line, 10);
        line += strspn(line, " ");
        mapping->path = *line ? line : "//anon";
        return true;
    }
    return false;
}
