#include "host/device/device.h"

#include "host/device/root.h"

static void tell_of_leftovers(const Device *device, const Session *session)
{
    g_autofree char *restored = g_strchomp(g_strdup(session_info(session)->restored));
    if (*restored && !device->deployment.inspects)
        console_notice(device->console, "restored what an earlier run had left changed:\n%s",
                       restored);
}

static Session *start_as_root(const Device *device, const char *agent_path, bool is_android,
                              GError **error)
{
    return root_start_agent(device->link, agent_path, deployment_mode(&device->deployment),
                            is_android, device->console, error);
}

static Session *start_agent(Device *device, GError **error)
{
    g_autoptr(Session) session =
        deploy_agent(device->link, &device->deployment, device->console, error);
    if (!session)
        return NULL;
    tell_of_leftovers(device, session);
    if (!device->wants_root || session_info(session)->numbers.uid == 0)
        return g_steal_pointer(&session);

    g_autofree char *agent_path = g_strdup(session_info(session)->agent_path);
    const bool is_android = session_info(session)->android_api != 0;
    /* Restarting adbd is a change too. */
    if (device->deployment.inspects)
        return start_as_root(device, agent_path, is_android, error);
    g_clear_pointer(&session, session_free);
    g_autoptr(GError) refusal = NULL;
    if (link_restart_as_root(device->link, &refusal))
        session = deploy_agent(device->link, &device->deployment, device->console, error);
    else if (error_status(refusal) == STATUS_REFUSED)
        session = start_as_root(device, agent_path, is_android, error);
    else
        g_propagate_error(error, g_steal_pointer(&refusal));
    if (session)
        tell_of_leftovers(device, session);
    return g_steal_pointer(&session);
}

static Device *device_new(const LinkTarget *target, bool root, bool inspects,
                          const Console *console, GError **error)
{
    Link *link = link_open(target, console, error);
    if (!link)
        return NULL;
    g_autoptr(Device) device = g_new0(Device, 1);
    device->link = link;
    device->console = console;
    device->wants_root = root;
    device->deployment.inspects = inspects;
    device->deployment.places = g_ptr_array_new_with_free_func(g_free);
    device->session = start_agent(device, error);
    return device->session ? g_steal_pointer(&device) : NULL;
}

Device *device_open(const LinkTarget *target, bool root, const Console *console, GError **error)
{
    return device_new(target, root, false, console, error);
}

Device *device_open_to_inspect(const LinkTarget *target, bool root, const Console *console,
                               GError **error)
{
    return device_new(target, root, true, console, error);
}

void device_free(Device *device)
{
    g_clear_pointer(&device->session, session_free);
    link_free(device->link);
    g_ptr_array_unref(device->deployment.places);
    g_free(device);
}

Session *device_start_another_agent(Device *device, GError **error)
{
    g_autoptr(Session) session =
        deploy_agent(device->link, &device->deployment, device->console, error);
    if (!session || session_info(session)->numbers.uid == device_info(device)->numbers.uid)
        return g_steal_pointer(&session);
    return start_as_root(device, session_info(session)->agent_path,
                         device_info(device)->android_api != 0, error);
}

bool device_revive(Device *device)
{
    if (session_state(device->session) == SESSION_ENDED && !device->revival_failed) {
        /* After damage to the stream, the old agent may be alive and holding settings. */
        session_end(device->session);
        Session *fresh = device_start_another_agent(device, NULL);
        device->revival_failed = !fresh;
        if (fresh) {
            session_free(device->session);
            device->session = fresh;
        }
    }
    return session_state(device->session) == SESSION_ALIVE;
}

bool device_hold_setting(Device *device, const char *name, const char *value, GError **error)
{
    AUTO_BUFFER request = {0};
    buffer_string(&request, name);
    buffer_string(&request, value);
    device->may_hold_settings = true;
    return session_request(device->session, WIRE_HOLD_SETTING, &request, NULL, NULL, error);
}

bool device_restore_settings(Device *device, GError **error)
{
    if (!device->may_hold_settings)
        return true;
    device->may_hold_settings = false;
    g_autoptr(GError) cause = NULL;
    if (device_revive(device) &&
        session_request(device->session, WIRE_RESTORE_SETTINGS, NULL, NULL, NULL, &cause))
        return true;
    if (cause && error_status(cause) == STATUS_NOT_RESTORED)
        return FAIL(error, STATUS_NOT_RESTORED,
                    "%s on %s; set it by hand, or run 'devprof cleanup'", cause->message,
                    link_name(device->link));
    console_notice(device->console,
                   "without the link, the agent restores the device's settings by itself; "
                   "'devprof cleanup' makes sure");
    return true;
}
