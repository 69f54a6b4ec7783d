#include "host/cli/cli.h"

typedef struct {
    Option options[7];
} DeviceTable;

static DeviceTable device_table(DeviceFlags *device, char serial_letter)
{
    return (DeviceTable){{
        {"serial", serial_letter, OPTION_LIST, &device->serials, "X",
         "an ADB device, or HOST:PORT for adbd over TCP"},
        {"ssh", 0, OPTION_LIST, &device->ssh_hosts, "[USER@]HOST[:PORT]", "a board over SSH"},
        {"ssh-option", 0, OPTION_LIST, &device->ssh_options, "KEY=VALUE", "as ssh -o"},
        {"via", 0, OPTION_LIST, &device->vias, "COMMAND",
         "the shell that COMMAND reaches: 'docker exec -i box sh -c'"},
        {"local", 0, OPTION_FLAG, &device->local, NULL, "this machine"},
        {"root", 0, OPTION_FLAG, &device->root, NULL, "also gain root: adb root, su or sudo -n"},
    }};
}

void cli_print_device_help(FILE *out)
{
    DeviceFlags unused = {0};
    fputs("\nDevice (default: $ANDROID_SERIAL, or the sole ADB device; -s goes before the verb):\n",
          out);
    options_print(device_table(&unused, 's').options, out);
}

static void print_help(const Verb *verb, const Option *const *tables)
{
    printf("Usage: devprof %s%s %s\n\n%s.\n", verb->uses_device ? "[DEVICE] " : "", verb->name,
           verb->synopsis, verb->summary);
    if (*tables)
        puts("\nOptions:");
    for (; *tables; tables++)
        options_print(*tables, stdout);
    if (verb->uses_device)
        cli_print_device_help(stdout);
    printf("\nExamples:\n%s", verb->examples);
}

int cli_parse_leading(DeviceFlags *device, const Option *table, int argc, char **argv,
                      GError **error)
{
    const DeviceTable flags = device_table(device, 's');
    return options_parse((const Option *[]){table, flags.options, NULL}, argc, argv, true, error);
}

bool cli_parse(Invocation *invocation, const Option *const *tables, GError **error)
{
    const Verb *verb = invocation->verb;
    bool help = false;
    const Option help_table[] = {{"help", 'h', OPTION_FLAG, &help, NULL, NULL}, {0}};
    const DeviceTable flags = device_table(&invocation->device, 0);

    g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(8, NULL, TRUE);
    for (const Option *const *table = tables; *table; table++)
        g_ptr_array_add(all, (void *)*table);
    g_ptr_array_add(all, (void *)help_table);
    g_ptr_array_add(all, (void *)flags.options);

    g_autoptr(GError) rejection = NULL;
    const int first = options_parse((const Option *const *)all->pdata, invocation->argc,
                                    invocation->argv, verb->takes_command, &rejection);
    if (first < 0)
        return FAIL(error, STATUS_USAGE, "%s; see 'devprof %s --help'", rejection->message,
                    verb->name);
    if (help) {
        print_help(verb, tables);
        return false;
    }
    invocation->operands = invocation->argv + first;
    if (!verb->takes_command && g_strv_length(invocation->operands) > verb->max_operands)
        return FAIL(error, STATUS_USAGE, "unexpected argument '%s'; see 'devprof %s --help'",
                    invocation->operands[verb->max_operands], verb->name);
    return true;
}

static guint count(char **list)
{
    return list ? g_strv_length(list) : 0;
}

bool cli_link_target(const Invocation *invocation, LinkTarget *target, GError **error)
{
    const DeviceFlags *device = &invocation->device;
    if (count(device->serials) + count(device->ssh_hosts) + count(device->vias) + device->local > 1)
        return FAIL(error, STATUS_USAGE,
                    "%s works on one device; give one of --serial, --ssh, --via and --local",
                    invocation->verb->name);
    *target = (LinkTarget){
        .serial = device->serials ? device->serials[0] : NULL,
        .ssh = device->ssh_hosts ? device->ssh_hosts[0] : NULL,
        .ssh_options = device->ssh_options,
        .via = device->vias ? device->vias[0] : NULL,
        .local = device->local,
    };
    return true;
}

void device_flags_clear(DeviceFlags *device)
{
    g_strfreev(device->serials);
    g_strfreev(device->ssh_hosts);
    g_strfreev(device->vias);
    g_strfreev(device->ssh_options);
}
