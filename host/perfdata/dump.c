#include "host/perfdata/dump.h"

#include <inttypes.h>

#include "host/base/text.h"
#include "host/perfdata/scan.h"

typedef struct {
    const PerfFile *file;
    FILE *out;
    GTree *counts; /* type -> how many */
} Dump;

static void dump_text(FILE *out, const char *text)
{
    g_autofree char *printable = text_printable(text);
    fputs(printable, out);
}

static void dump_words(FILE *out, const char *title, Cursor words)
{
    if (cursor_left(&words))
        fprintf(out, "\n... %s: nr:%zu", title, cursor_left(&words) / sizeof(uint64_t));
    for (unsigned i = 0; cursor_left(&words); i++)
        fprintf(out, "\n..... %2u: %016" PRIx64, i, cursor_u64(&words));
}

static void dump_branches(FILE *out, Cursor branches)
{
    struct perf_branch_entry branch;
    if (cursor_left(&branches))
        fprintf(out, "\n... branch stack: nr:%zu", cursor_left(&branches) / sizeof branch);
    for (unsigned i = 0; cursor_left(&branches); i++) {
        cursor_read(&branches, &branch, sizeof branch);
        fprintf(out, "\n..... %2u: %016" PRIx64 " -> %016" PRIx64 " %u cycles%s", i,
                (uint64_t)branch.from, (uint64_t)branch.to, (unsigned)branch.cycles,
                branch.mispred ? " mispredicted" : "");
    }
}

/* The user's frames, as perf lists them: the function last called, then each call. */
static void dump_lbr_chain(FILE *out, Cursor branches)
{
    struct perf_branch_entry call;
    const size_t count = cursor_left(&branches) / sizeof call;
    fprintf(out, "\n... LBR call chain: nr:%zu", count + (count != 0));
    for (unsigned i = 1; cursor_left(&branches); i++) {
        cursor_read(&branches, &call, sizeof call);
        if (i == 1)
            fprintf(out, "\n.....  0: %016" PRIx64, (uint64_t)call.to);
        fprintf(out, "\n..... %2u: %016" PRIx64, i, (uint64_t)call.from);
    }
}

static void dump_sample(const Dump *dump, const PerfRecord *record)
{
    FILE *out = dump->out;
    PerfSample sample;
    if (!perf_sample_parse(dump->file, record, &sample)) {
        fputs(" damaged", out);
        return;
    }
    fprintf(out, " %d/%d: 0x%" PRIx64 " period: %" PRIu64 " addr: 0x%" PRIx64 " event: %u cpu: %d",
            sample.pid, sample.tid, sample.ip, sample.period, sample.address, sample.event,
            sample.cpu);
    for (uint64_t id, value; perf_sample_next_counter(dump->file, &sample, &id, &value);)
        fprintf(out, "\n... counter %" PRIu64 ": %" PRIu64, id, value);
    dump_words(out, "FP chain", sample.chain);
    if (perf_attr_has_lbr_stack(&dump->file->events[sample.event].attr))
        dump_lbr_chain(out, sample.branches);
    else
        dump_branches(out, sample.branches);
    dump_words(out, "user regs", sample.registers);
    if (cursor_left(&sample.raw))
        fprintf(out, "\n... raw: size %zu", cursor_left(&sample.raw));
    if (cursor_left(&sample.stack))
        fprintf(out, "\n... ustack: size %zu", cursor_left(&sample.stack));
}

static void dump_mmap(FILE *out, const PerfRecord *record)
{
    PerfMmap mmap;
    perf_mmap_parse(record, &mmap);
    fprintf(out, " %d/%d: [0x%" PRIx64 "(0x%" PRIx64 ") @ 0x%" PRIx64 " <%s>]: prot 0x%x ",
            mmap.pid, mmap.tid, mmap.start, mmap.length, mmap.pgoff,
            identity_text(&mmap.identity).text, mmap.protection);
    dump_text(out, mmap.path);
}

static void dump_fields(const Dump *dump, const PerfRecord *record)
{
    FILE *out = dump->out;
    Cursor body = record->body;
    int32_t ids[4];
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        dump_sample(dump, record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        dump_mmap(out, record);
        break;
    case PERF_RECORD_COMM:
        cursor_read(&body, ids, 2 * sizeof *ids);
        fprintf(out, " %d/%d: %s", ids[0], ids[1],
                record->misc & PERF_RECORD_MISC_COMM_EXEC ? "exec " : "");
        dump_text(out, cursor_string(&body));
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        cursor_read(&body, ids, sizeof ids);
        fprintf(out, " %d/%d: parent %d/%d", ids[0], ids[2], ids[1], ids[3]);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        fprintf(out, " %d: %s", perf_trailer_parse(dump->file, record).tid,
                record->misc & PERF_RECORD_MISC_SWITCH_OUT ? "OUT" : "IN");
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        cursor_take(&body, record->type == PERF_RECORD_LOST ? sizeof(uint64_t) : 0);
        fprintf(out, " lost: %" PRIu64, cursor_u64(&body));
        break;
    case RECORD_SIMPLEPERF_CALLCHAIN:
        cursor_read(&body, ids, sizeof ids);
        fprintf(out, " %d/%d: kind %d time %" PRIu64, ids[0], ids[1], ids[2], cursor_u64(&body));
        dump_words(out, "chain", cursor_slice(&body, cursor_u64(&body) * sizeof(uint64_t)));
        break;
    default:
        if (cursor_left(&record->payload))
            fprintf(out, " payload: size %zu", cursor_left(&record->payload));
    }
}

static uint64_t time_of(const PerfFile *file, const PerfRecord *record)
{
    PerfSample sample;
    if (record->type == PERF_RECORD_SAMPLE)
        return perf_sample_parse_head(file, record, &sample) ? sample.time : 0;
    return record->type < RECORD_ATTR ? perf_trailer_parse(file, record).time : 0;
}

static void dump_type(FILE *out, uint32_t type)
{
    if (perf_record_name(type))
        fprintf(out, "PERF_RECORD_%s", perf_record_name(type));
    else
        fprintf(out, "unknown type %u", type);
}

static void dump_record(void *context, const PerfRecord *record)
{
    Dump *dump = context;
    void *type = GUINT_TO_POINTER(record->type);
    g_tree_insert(dump->counts, type,
                  GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_tree_lookup(dump->counts, type)) + 1));
    fprintf(dump->out, "%" PRIu64 " [0x%zx]: ", time_of(dump->file, record),
            sizeof(struct perf_event_header) + cursor_left(&record->body));
    dump_type(dump->out, record->type);
    fprintf(dump->out, "(misc 0x%x)", record->misc);
    dump_fields(dump, record);
    fputc('\n', dump->out);
}

static gboolean dump_count(void *type, void *count, void *out)
{
    const char *name = perf_record_name(GPOINTER_TO_UINT(type));
    fprintf(out, "%20s events: %10zu\n", name ? name : "unknown", GPOINTER_TO_SIZE(count));
    return FALSE;
}

static int compare_types(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

bool perf_file_dump(PerfFile *file, FILE *out, GError **error)
{
    g_autoptr(GTree) counts = g_tree_new(compare_types);
    Dump dump = {file, out, counts};
    if (!perf_file_scan(file, SAMPLES_WHOLE, dump_record, &dump, error))
        return false;
    fputs("\nEvents:\n", out);
    for (uint32_t i = 0; i < file->event_count; i++) {
        const struct perf_event_attr *attr = &file->events[i].attr;
        fprintf(out, "%4u: ", i);
        dump_text(out, file->events[i].name);
        fprintf(out, ", type %u, config 0x%llx, %s %llu, sample_type 0x%llx\n", attr->type,
                attr->config, attr->freq ? "frequency" : "period", attr->sample_period,
                attr->sample_type);
    }
    fputs("\nAggregated stats:\n", out);
    g_tree_foreach(counts, dump_count, out);
    return true;
}
