#include <jansson.h>

#include "host/base/text.h"
#include "host/cli/cli.h"
#include "host/link/adb/devices.h"

enum {
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_MODEL,
    COLUMN_LINK,
    COLUMN_COUNT
};

static json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

static void print_json(const GPtrArray *devices)
{
    json_auto_t *list = json_array();
    for (guint i = 0; i < devices->len; i++) {
        const AdbDevice *device = devices->pdata[i];
        g_autofree char *advice = adb_device_advice(device);
        json_array_append_new(
            list, json_pack("{so so so so ss so so so}", "name", json_text(device->name), "serial",
                            json_text(device->serial), "state", json_text(device->state), "model",
                            json_text(device->model), "link", adb_route_name(device->route),
                            "usb_path", json_text(device->usb_path), "transport_id",
                            json_text(device->transport_id), "advice", json_text(advice)));
    }
    json_auto_t *root = json_pack("{sO}", "devices", list);
    json_dumpf(root, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
}

static char *describe_link(const AdbDevice *device)
{
    if (device->route != ADB_ROUTE_SERVER)
        return g_strdup(device->usb_path);
    return g_strjoin(", ", "adb server", device->usb_path, NULL);
}

static void add_row(GPtrArray *cells, const char *const *row)
{
    for (size_t column = 0; column < COLUMN_COUNT; column++)
        g_ptr_array_add(cells, text_printable(row[column] ? row[column] : "-"));
}

static void print_table(const GPtrArray *devices)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    add_row(cells, (const char *[]){"SERIAL", "STATE", "MODEL", "LINK"});
    for (guint i = 0; i < devices->len; i++) {
        const AdbDevice *device = devices->pdata[i];
        g_autofree char *link = describe_link(device);
        add_row(cells, (const char *[]){device->name, device->state, device->model, link});
    }
    int widths[COLUMN_COUNT] = {0};
    for (guint i = 0; i < cells->len; i++)
        widths[i % COLUMN_COUNT] = MAX(widths[i % COLUMN_COUNT], (int)strlen(cells->pdata[i]));
    for (guint i = 0; i < cells->len; i++) {
        if (i % COLUMN_COUNT == COLUMN_LINK)
            puts(cells->pdata[i]);
        else
            printf("%-*s  ", widths[i % COLUMN_COUNT], (const char *)cells->pdata[i]);
    }
}

static void print_advice(const GPtrArray *devices)
{
    for (guint i = 0; i < devices->len; i++) {
        const AdbDevice *device = devices->pdata[i];
        g_autofree char *advice = adb_device_advice(device);
        g_autofree char *name = text_printable(device->name);
        if (advice)
            printf("\n%s: %s.\n", name, advice);
    }
}

static Status run(Invocation *invocation, GError **error)
{
    bool json = false;
    const Option options[] = {{"json", 0, OPTION_FLAG, &json, NULL, "print JSON"},
                              {"long", 'l', OPTION_FLAG, &(bool){false}, NULL, NULL},
                              {0}};
    if (!cli_parse(invocation, (const Option *[]){options, NULL}, error))
        return STATUS_OK;
    g_autoptr(GPtrArray) devices = adb_devices_list(true, error);
    if (!devices)
        return STATUS_FAILED;
    if (json) {
        print_json(devices);
    } else if (devices->len == 0) {
        console_notice(invocation->console,
                       "no ADB device is attached; check the cable and that USB debugging is on");
    } else {
        print_table(devices);
        print_advice(devices);
    }
    return STATUS_OK;
}

const Verb verb_devices = {
    .name = "devices",
    .summary = "List the attached ADB devices, and say why any cannot be used",
    .synopsis = "[--json]",
    .examples = "  devprof devices\n"
                "  ADB_SERVER_SOCKET=tcp:farm:5037 devprof devices --json\n",
    .run = run,
};
