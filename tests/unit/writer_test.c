/* Seeded recordings go through the writer, and are read back whole, after each flush, and cut. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "host/perfdata/scan.h"
#include "host/perfdata/writer.h"
#include "proto/records.h"

enum {
    SEEDS = 25,
    MAX_EVENTS = 5,
    MAX_FLUSHES = 6,
    MAX_RECORDS = 40,
    CUTS = 20
};

typedef struct {
    GRand *random;
    char *path;
    Notes notes;
    WireAttr attrs[MAX_EVENTS];
    uint32_t event_count;
    Buffer records; /* all that were flushed */
    uint64_t lost;
} Made;

static uint32_t below(const Made *made, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(made->random, 0, (int32_t)limit);
}

static char *random_text(const Made *made)
{
    static const char *const pieces[] = {"a", "/", "\"", "\\", "\n", " ", "é", "\x1b", "DEVPROF"};
    GString *text = g_string_new("x");
    for (uint32_t count = below(made, 20); count > 0; count--)
        g_string_append(text, pieces[below(made, G_N_ELEMENTS(pieces))]);
    return g_string_free(text, FALSE);
}

static void put_sample(const Made *made, Buffer *out)
{
    const uint32_t depth = below(made, 8) ? below(made, 20) : below(made, 8000);
    const SampleHead head = {.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                        (uint16_t)(sizeof head + (depth + 1) * sizeof(uint64_t))},
                             .id = RECORDS_FIRST_ID + below(made, made->event_count),
                             .time = g_rand_int(made->random)};
    buffer_put(out, &head, sizeof head);
    buffer_u64(out, depth);
    for (uint32_t i = 0; i < depth; i++)
        buffer_u64(out, g_rand_int(made->random));
}

static void put_record(Made *made, Buffer *out)
{
    const RecordTrailer trailer = {.pid = below(made, 99), .id = RECORDS_FIRST_ID};
    g_autofree char *text = random_text(made);
    const uint32_t kind = below(made, 6);
    if (kind == 0) {
        records_put_comm(out, text, below(made, 2), &trailer);
    } else if (kind == 1) {
        records_put_mapping(out, &(RecordMapping){.path = text}, &trailer);
    } else if (kind == 2) {
        records_put_loss(out, PERF_RECORD_LOST, strlen(text), &trailer);
        made->lost += strlen(text);
    } else {
        put_sample(made, out);
    }
}

typedef struct {
    PerfFile *file;
    Buffer records;
} Reading;

static void keep_record(void *context, const PerfRecord *record)
{
    Reading *reading = context;
    const size_t size = cursor_left(&record->body);
    const struct perf_event_header header = {record->type, record->misc,
                                             (uint16_t)(size + sizeof header)};
    buffer_put(&reading->records, &header, sizeof header);
    buffer_put(&reading->records, record->body.at, size);
    PerfSample sample;
    if (record->type == PERF_RECORD_SAMPLE)
        assert_true(perf_sample_parse(reading->file, record, &sample) &&
                    sample.event + RECORDS_FIRST_ID == sample.id);
}

/* The file must hold the first `size` bytes of the records, and no others. */
static PerfFile *read_back(const Made *made, size_t size, bool is_partial)
{
    Reading reading = {.file = perf_file_open(made->path, NULL)};
    assert_non_null(reading.file);
    assert_true(perf_file_scan(reading.file, SAMPLES_WHOLE, keep_record, &reading, NULL));
    assert_int_equal(reading.records.size, size);
    assert_memory_equal(reading.records.data, made->records.data, size);
    buffer_clear(&reading.records);

    PerfFile *file = reading.file;
    assert_int_equal(file->partial, is_partial);
    assert_string_equal(file->notes->device, made->notes.device);
    assert_int_equal(file->event_count, made->event_count);
    for (uint32_t i = 0; i < made->event_count; i++) {
        assert_memory_equal(&file->events[i].attr, &made->attrs[i], sizeof(WireAttr));
        assert_string_equal(file->events[i].name, made->notes.event_names[i]);
    }
    return file;
}

static size_t whole_records_within(const Made *made, size_t size)
{
    Cursor rest = cursor_over(made->records.data, MIN(size, made->records.size));
    for (PerfRecord record; perf_record_take(&rest, &record);)
        continue;
    return (size_t)(rest.at - made->records.data);
}

static void write_and_cut(Made *made)
{
    g_autoptr(PerfWriter) writer =
        perf_writer_new(made->path, made->attrs, made->event_count, &made->notes, NULL);
    assert_true(writer && perf_writer_publish(writer, made->attrs, NULL));
    const uint64_t data_start = perf_writer_size(writer);
    for (uint32_t flushes = 1 + below(made, MAX_FLUSHES); flushes > 0; flushes--) {
        Buffer *out = perf_writer_records(writer);
        for (uint32_t count = 1 + below(made, MAX_RECORDS); count > 0; count--)
            put_record(made, out);
        buffer_put(&made->records, out->data, out->size);
        assert_true(perf_writer_flush(writer, NULL));
        perf_file_free(read_back(made, made->records.size, true));
    }
    made->notes.shortened_stacks = g_rand_int(made->random);
    assert_true(perf_writer_finish(writer, &made->notes, NULL));
    PerfFile *whole = read_back(made, made->records.size, false);
    assert_int_equal(whole->lost_in_rings, made->lost);
    assert_int_equal(whole->notes->shortened_stacks, made->notes.shortened_stacks);
    perf_file_free(whole);

    /* The first cut is in the features, and the others anywhere in the records. */
    size_t size = made->records.size + below(made, 100);
    for (unsigned cut = 0; cut < CUTS; cut++, size -= below(made, (uint32_t)size / 3 + 1)) {
        assert_int_equal(truncate(made->path, (off_t)(data_start + size)), 0);
        perf_file_free(read_back(made, whole_records_within(made, size), true));
    }
}

static void try_seed(const char *folder, uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree char *path = g_build_filename(folder, "perf.data", NULL);
    Made made = {.random = random, .path = path, .event_count = 1 + seed % MAX_EVENTS};
    g_auto(GStrv) names = g_new0(char *, MAX_EVENTS + 1);
    for (uint32_t i = 0; i < made.event_count; i++) {
        names[i] = random_text(&made);
        made.attrs[i] = wire_attr_pack(
            &(struct perf_event_attr){.config = g_rand_int(random),
                                      .sample_type = RECORDS_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN,
                                      .sample_id_all = 1});
    }
    g_autofree char *text = random_text(&made);
    made.notes = (Notes){.recording_id = text,
                         .device = text,
                         .machine = text,
                         .boot_id = text,
                         .event_names = names,
                         .off_cpu_event = -1};
    write_and_cut(&made);
    buffer_clear(&made.records);
    g_unlink(path);
}

static void every_state_of_a_file_reads_as_its_whole_records(void **state)
{
    (void)state;
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    for (uint32_t seed = 0; seed < SEEDS; seed++)
        try_seed(folder, seed);
    assert_int_equal(g_rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_state_of_a_file_reads_as_its_whole_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
