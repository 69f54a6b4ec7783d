#include "host/base/text.h"
#include "host/cli/cli.h"
#include "host/report/json.h"
#include "symfs/inventory.h"

typedef struct {
    const char *max_size;
    bool dry_run;
    bool json;
} CacheFlags;

static char *format_size(uint64_t size)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *spaced = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    g_string_assign(text, spaced);
    g_string_replace(text, "\u00a0", " ", 0);
    return g_strdup(text->str);
}

/* As DEVICE/PATH. */
static const char *shown_path(const Inventory *inventory, const CacheItem *item, guint index)
{
    return (const char *)item->links->pdata[index] + strlen(inventory->views) + 1;
}

static void print_item(const Inventory *inventory, const CacheItem *item)
{
    g_autofree char *size = format_size(item->size);
    g_autoptr(GDateTime) used = g_date_time_new_from_unix_local(item->used_at);
    g_autofree char *date = used ? g_date_time_format(used, "%F %R") : g_strdup("?");
    g_autofree char *line = g_strdup_printf("%10s  %s  %-49s  %s", size, date, item->name,
                                            item->links->len ? shown_path(inventory, item, 0) : "");
    g_autofree char *printable = text_printable(g_strchomp(line));
    if (item->links->len > 1)
        printf("%s and %u more\n", printable, item->links->len - 1);
    else
        puts(printable);
}

static json_t *item_to_json(const Inventory *inventory, const CacheItem *item)
{
    json_t *paths = json_array();
    for (guint i = 0; i < item->links->len; i++)
        json_array_append_new(paths, report_json_text(shown_path(inventory, item, i)));
    return json_pack("{so sI sI so}", "name", report_json_text(item->name), "bytes",
                     (json_int_t)item->size, "used_at", (json_int_t)item->used_at, "paths", paths);
}

static void print_json(const Inventory *inventory)
{
    json_t *kept = json_array();
    json_t *dropped = json_array();
    for (guint i = 0; i < inventory->items->len; i++) {
        const CacheItem *item = inventory->items->pdata[i];
        json_array_append_new(item->is_dropped ? dropped : kept, item_to_json(inventory, item));
    }
    json_t *recordings = json_array();
    g_autoptr(GPtrArray) bereft = inventory_bereft_recordings(inventory);
    for (guint i = 0; i < bereft->len; i++) {
        const UsageNote *note = bereft->pdata[i];
        if (note->recording)
            json_array_append_new(recordings, report_json_text(note->recording));
    }
    json_auto_t *root = json_pack("{sI so so so}", "bytes", (json_int_t)inventory->size, "items",
                                  kept, "dropped", dropped, "affected_recordings", recordings);
    json_dumpf(root, stdout, REPORT_JSON_FLAGS);
    putchar('\n');
}

static void print_bereft(const Inventory *inventory)
{
    g_autoptr(GPtrArray) bereft = inventory_bereft_recordings(inventory);
    if (bereft->len)
        printf("\nThese recordings %s symbols, which `devprof pull-symbols -i FILE` fetches while "
               "the device has them:\n",
               inventory->is_dry_run ? "would lose" : "lost");
    unsigned gone = 0;
    for (guint i = 0; i < bereft->len; i++) {
        const UsageNote *note = bereft->pdata[i];
        g_autofree char *path = note->recording ? text_printable(note->recording) : NULL;
        if (path)
            printf("  %s\n", path);
        gone += !path;
    }
    if (gone)
        printf("  %u since moved or deleted\n", gone);
}

static unsigned count_dropped(const Inventory *inventory)
{
    unsigned count = 0;
    for (guint i = 0; i < inventory->items->len; i++)
        count += ((const CacheItem *)inventory->items->pdata[i])->is_dropped;
    return count;
}

static void print_text(const Inventory *inventory, bool only_dropped)
{
    const unsigned dropped = count_dropped(inventory);
    if (dropped)
        puts(inventory->is_dry_run ? "Would drop:" : "Dropped:");
    for (guint i = 0; i < inventory->items->len; i++) {
        const CacheItem *item = inventory->items->pdata[i];
        if (item->is_dropped || !only_dropped)
            print_item(inventory, item);
    }
    print_bereft(inventory);
    g_autofree char *size = format_size(inventory->size);
    printf("%s%s in %u items\n", dropped ? "\nThat leaves " : "", size,
           inventory->items->len - dropped);
}

static bool parse_max_size(const char *text, uint64_t *size, GError **error)
{
    *size = 0;
    return (text && (g_str_equal(text, "0") || options_parse_size(text, size))) ||
           FAIL(error, STATUS_USAGE, "gc needs --max-size with a size such as 500M, 20G or 0");
}

static bool act(const char *action, const CacheFlags *flags, const Console *console, GError **error)
{
    const bool trims = g_str_equal(action, "gc");
    const bool verifies = g_str_equal(action, "verify");
    if (!trims && !verifies && !g_str_equal(action, "list"))
        return FAIL(error, STATUS_USAGE, "cache takes path, list, verify or gc");
    uint64_t max_size = UINT64_MAX;
    if (trims && !parse_max_size(flags->max_size, &max_size, error))
        return false;
    if (!trims && flags->max_size)
        return FAIL(error, STATUS_USAGE, "--max-size goes with `cache gc`");
    g_autoptr(Inventory) inventory = inventory_take(error);
    if (!inventory)
        return false;
    inventory->is_dry_run = flags->dry_run;
    if ((trims && !inventory_trim(inventory, max_size, error)) ||
        (verifies && !inventory_drop_damaged(inventory, error)))
        return false;
    if (flags->json)
        print_json(inventory);
    else
        print_text(inventory, trims || verifies);
    if (inventory->size > max_size)
        console_notice(console, "running jobs need the rest; run gc again when they have ended");
    return !verifies || !count_dropped(inventory) ||
           FAIL(error, STATUS_FAILED, "the cache had damaged items; %s",
                flags->dry_run ? "verify drops them without --dry-run"
                               : "they are dropped, and will be pulled again when needed");
}

static Status run(Invocation *invocation, GError **error)
{
    CacheFlags flags = {0};
    const Option options[] = {
        {"max-size", 0, OPTION_STRING, &flags.max_size, "SIZE",
         "gc: drop what was used longest ago, down to SIZE"},
        {"dry-run", 'n', OPTION_FLAG, &flags.dry_run, NULL, "gc, verify: only say what would go"},
        {"json", 0, OPTION_FLAG, &flags.json, NULL, "print the items as JSON"},
        {0}};
    if (!cli_parse(invocation, (const Option *[]){options, NULL}, error))
        return STATUS_OK;
    const char *action = invocation->operands[0] ? invocation->operands[0] : "";
    if (!g_str_equal(action, "path"))
        return act(action, &flags, invocation->console, error) ? STATUS_OK : STATUS_FAILED;
    g_autofree char *path = symfs_cache_path();
    puts(path);
    return STATUS_OK;
}

const Verb verb_cache = {
    .name = "cache",
    .summary = "Show, check or trim the cache of pulled symbols",
    .synopsis = "path|list|verify|gc [options]",
    .examples = "  devprof cache list\n"
                "  devprof cache verify\n"
                "  devprof cache gc --max-size 20G --dry-run\n",
    .max_operands = 1,
    .run = run,
};
