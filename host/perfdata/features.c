#include "host/perfdata/features.h"

#include "host/perfdata/tracing.h"

static const char *take_string(PerfFile *file, Cursor *cursor)
{
    return perf_file_keep_text(file, cursor_slice(cursor, cursor_u32(cursor)));
}

static const char *string_feature(PerfFile *file, PerfFeature feature)
{
    Cursor cursor = file->features[feature];
    return take_string(file, &cursor);
}

void features_identify_tool(PerfFile *file)
{
    Cursor command = file->features[FEATURE_CMDLINE];
    cursor_u32(&command); /* the number of words */
    if (file->tool == TOOL_PERF && !cursor_left(&file->features[FEATURE_VERSION]) &&
        strstr(take_string(file, &command), "simpleperf"))
        file->tool = TOOL_SIMPLEPERF;
}

void features_add_fact(PerfFile *file, const char *label, const char *value)
{
    if (value && *value)
        g_ptr_array_add(file->facts, g_strdup_printf("%s: %s", label, value));
}

void features_add_build_id(PerfFile *file, const PerfRecord *record)
{
    Cursor body = record->body;
    cursor_u32(&body); /* pid */
    const uint8_t *id = cursor_take(&body, PERF_BUILD_ID_FIELD_SIZE);
    const unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!id || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    const Identity identity = identity_from_build_id(
        id, record->misc & PERF_BUILD_ID_MISC_HAS_SIZE ? id[IDENTITY_MAX_SIZE] : IDENTITY_MAX_SIZE);
    if (!identity_is_known(&identity))
        return;
    const char *path = perf_file_keep_text(file, body);
    /* perf lists the kernel under the path of its vmlinux, if it found one. */
    if (mode == PERF_RECORD_MISC_KERNEL && path[0] != '[' && strstr(path, "vmlinux"))
        path = "[kernel.kallsyms]";
    /* One path had two contents, and nothing tells which mapping had which. */
    const Identity *earlier = g_hash_table_lookup(file->build_ids, path);
    const Identity unknown = {.kind = IDENTITY_UNKNOWN};
    const bool conflict = earlier && !identity_equal(earlier, &identity) && path[0] != '[';
    g_hash_table_insert(file->build_ids, (char *)path,
                        g_memdup2(conflict ? &unknown : &identity, sizeof identity));
}

static void read_build_ids(PerfFile *file)
{
    Cursor entries = file->features[FEATURE_BUILD_ID];
    while (cursor_left(&entries)) {
        struct perf_event_header header;
        cursor_read(&entries, &header, sizeof header);
        const PerfRecord record = {.misc = header.misc,
                                   .body = cursor_slice(&entries, header.size - sizeof header)};
        features_add_build_id(file, &record);
    }
}

static void read_event_names(PerfFile *file)
{
    Cursor cursor = file->features[FEATURE_EVENT_DESC];
    const uint32_t count = cursor_u32(&cursor);
    const uint32_t attr_size = cursor_u32(&cursor);
    for (uint32_t i = 0; i < count && !cursor.failed; i++) {
        cursor_take(&cursor, attr_size);
        const uint64_t id_count = cursor_u32(&cursor);
        const char *name = take_string(file, &cursor);
        Cursor ids = cursor_slice(&cursor, id_count * sizeof(uint64_t));
        PerfEvent *event = perf_file_event_by_id(file, cursor_u64(&ids));
        if (!event && i < file->event_count)
            event = &file->events[i];
        if (event && !event->name && *name)
            event->name = name;
    }
}

static void add_command_fact(PerfFile *file)
{
    Cursor cursor = file->features[FEATURE_CMDLINE];
    g_autoptr(GString) command = g_string_new(NULL);
    for (uint32_t count = cursor_u32(&cursor); count && !cursor.failed; count--)
        g_string_append_printf(command, "%s%s", command->len ? " " : "",
                               take_string(file, &cursor));
    features_add_fact(file, "Command", command->str);
}

static void add_machine_facts(PerfFile *file)
{
    const char *hostname = string_feature(file, FEATURE_HOSTNAME);
    const char *os_release = string_feature(file, FEATURE_OSRELEASE);
    file->hostname = *hostname ? hostname : NULL;
    file->os_release = *os_release ? os_release : NULL;
    features_add_fact(file, "Host name", hostname);
    features_add_fact(file, "Kernel", os_release);
    features_add_fact(file, "Architecture", string_feature(file, FEATURE_ARCH));
    features_add_fact(file, "CPU", string_feature(file, FEATURE_CPUDESC));
    Cursor cpus = file->features[FEATURE_NRCPUS];
    g_autofree char *count = g_strdup_printf("%u", cursor_u32(&cpus));
    features_add_fact(file, "CPUs", cpus.failed ? NULL : count);
    features_add_fact(file, "perf version", string_feature(file, FEATURE_VERSION));
    add_command_fact(file);
}

static void read_notes(PerfFile *file)
{
    const Notes *notes = file->notes;
    features_add_fact(file, "Device", notes->device);
    features_add_fact(file, "Architecture", notes->machine);
    features_add_fact(file, "Kernel", string_feature(file, FEATURE_OSRELEASE));
    add_command_fact(file);
    for (char **fact = notes->facts; *fact; fact++)
        g_ptr_array_add(file->facts, g_strdup(*fact));
    for (uint32_t i = 0; i < file->event_count && notes->event_names[i]; i++)
        file->events[i].name = notes->event_names[i];
}

/* A file that was cut short has lost its features, but each CPU has its own set of registers. */
static Arch arch_from_registers(const PerfFile *file)
{
    static const struct {
        uint64_t mask;
        Arch arch;
    } sets[] = {
        {0x1ffffffff, ARCH_ARM64}, {0xff0fff, ARCH_X86_64}, {0xffff, ARCH_ARM}, {0xfff, ARCH_X86}};
    for (uint32_t event = 0; event < file->event_count; event++)
        for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
            if ((file->events[event].attr.sample_regs_user & sets[i].mask) == sets[i].mask)
                return sets[i].arch;
    return ARCH_UNKNOWN;
}

void features_read(PerfFile *file)
{
    read_build_ids(file);
    read_event_names(file);
    tracing_read_formats(file);
    if (file->notes)
        read_notes(file);
    else
        add_machine_facts(file);
    file->arch =
        arch_from_machine(file->notes ? file->notes->machine : string_feature(file, FEATURE_ARCH));
    if (file->arch == ARCH_UNKNOWN && !cursor_left(&file->features[FEATURE_ARCH]))
        file->arch = arch_from_registers(file);
}
