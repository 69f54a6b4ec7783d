#include "host/fleet/roster.h"

#include "host/fleet/folder.h"
#include "host/link/adb/devices.h"

enum {
    MAX_NAME_LENGTH = 64
};

static void member_clear(void *member)
{
    g_strfreev(((Member *)member)->target.ssh_options);
}

Roster *roster_new(void)
{
    Roster *roster = g_new(Roster, 1);
    *roster = (Roster){g_array_new(FALSE, FALSE, sizeof(Member)),
                       g_hash_table_new(g_str_hash, g_str_equal), g_string_chunk_new(1024)};
    g_array_set_clear_func(roster->members, member_clear);
    /* A folder with "data" in it would pass for one of perf's recordings. */
    static const char *const taken[] = {FOLDER_SUMMARY, FOLDER_JUNIT, FOLDER_RESULT, "data"};
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        g_hash_table_add(roster->names, (char *)taken[i]);
    return roster;
}

void roster_free(Roster *roster)
{
    g_array_unref(roster->members);
    g_hash_table_unref(roster->names);
    g_string_chunk_free(roster->strings);
    g_free(roster);
}

static const char *keep(Roster *roster, const char *text)
{
    return text ? g_string_chunk_insert_const(roster->strings, text) : NULL;
}

/* Serials come from devices, and commands hold anything. */
static char *make_plain(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *name = g_string_new(NULL);
    for (const char *at = valid; *at && name->len < MAX_NAME_LENGTH; at = g_utf8_next_char(at)) {
        if (g_unichar_isalnum(g_utf8_get_char(at)) || (name->len && strchr("@._", *at)))
            g_string_append_unichar(name, g_utf8_get_char(at));
        else if (name->len && name->str[name->len - 1] != '-')
            g_string_append_c(name, '-');
    }
    if (!name->len)
        g_string_assign(name, "device");
    return g_string_free(name, FALSE);
}

static const char *choose_name(Roster *roster, const Member *member)
{
    const LinkTarget *target = &member->target;
    g_autofree char *plain = make_plain(member->name     ? member->name
                                        : target->serial ? target->serial
                                        : target->ssh    ? target->ssh
                                        : target->via    ? target->via
                                                         : "local");
    g_autoptr(GString) name = g_string_new(plain);
    for (unsigned number = 2; g_hash_table_contains(roster->names, name->str); number++)
        g_string_printf(name, "%s-%u", plain, number);
    const char *kept = keep(roster, name->str);
    g_hash_table_add(roster->names, (char *)kept);
    return kept;
}

static bool is_same_device(const Member *a, const Member *b)
{
    const char *const *first = (const char *const *)a->target.ssh_options;
    const char *const *second = (const char *const *)b->target.ssh_options;
    if (a->target.serial)
        return a->target.serial == b->target.serial && a->adb_server == b->adb_server;
    return a->target.ssh && a->target.ssh == b->target.ssh &&
           (first && second ? g_strv_equal(first, second) : first == second);
}

bool roster_add(Roster *roster, Member member, GError **error)
{
    LinkTarget *target = &member.target;
    target->serial = keep(roster, target->serial);
    target->ssh = keep(roster, target->ssh);
    target->via = keep(roster, target->via);
    member.adb_server = keep(roster, member.adb_server);
    for (guint i = 0; i < roster->members->len; i++)
        if (is_same_device(&member, roster_at(roster, i)))
            return true;
    if (roster->members->len == ROSTER_MAX_MEMBERS)
        return FAIL(error, STATUS_USAGE, "a job takes up to %d devices; split it",
                    ROSTER_MAX_MEMBERS);
    member.name = choose_name(roster, &member);
    target->ssh_options = g_strdupv(target->ssh_options);
    g_array_append_val(roster->members, member);
    return true;
}

bool roster_add_attached(Roster *roster, Member model, GError **error)
{
    g_autoptr(GPtrArray) devices = adb_devices_list(false, error);
    if (!devices)
        return false;
    if (!devices->len)
        return FAIL(error, STATUS_NO_DEVICE, "--all finds no ADB device; see 'devprof devices'");
    for (guint i = 0; i < devices->len; i++) {
        model.target.serial = ((const AdbDevice *)devices->pdata[i])->name;
        if (!roster_add(roster, model, error))
            return false;
    }
    return true;
}
