/* Address spaces, and recordings that are cut short or damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "host/analyze/analyze.h"
#include "host/analyze/space.h"
#include "host/report/report.h"

enum {
    PAGES = 64,
    VERSIONS = 400,
    SAMPLES = 3,
};

static void every_version_of_a_space_matches_a_plain_array(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Spaces spaces = {0};
    Space roots[VERSIONS] = {SPACE_EMPTY};
    uint32_t pages[VERSIONS][PAGES] = {0};
    for (uint32_t version = 1; version < VERSIONS; version++) {
        const int parent = g_rand_int_range(random, MAX((int)version - 3, 0), (int)version);
        const int start = g_rand_int_range(random, 0, PAGES);
        const int end = g_rand_int_range(random, start, MIN(start + PAGES / 4, PAGES)) + 1;
        for (int page = 0; page < PAGES; page++)
            pages[version][page] = start <= page && page < end ? version : pages[parent][page];
        roots[version] = spaces_map(&spaces, roots[parent], (Mapping){start, end, .code = version});
        spaces_freeze(&spaces);
    }
    for (uint32_t version = 0; version < VERSIONS; version++) {
        for (uint64_t page = 0; page < PAGES; page++) {
            Mapping found = {0};
            spaces_find(&spaces, roots[version], page, &found);
            assert_int_equal(found.code, pages[version][page]);
            for (uint64_t other = found.start; other < found.end; other++)
                assert_int_equal(found.code, pages[version][other]);
        }
    }
    spaces_clear(&spaces);
}

typedef struct {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t time;
    uint64_t depth, chain[3];
} SampleRecord;

typedef struct {
    PerfFileHeader header;
    struct perf_event_attr attr;
    PerfSection ids;
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, length, pgoff;
        char path[16];
    } mmap;
    SampleRecord samples[SAMPLES];
    PerfSection feature;
    uint32_t hostname_size;
    char hostname[4];
} File;

static File whole_file(void)
{
    File file = {
        .header = {PERF_FILE_MAGIC,
                   sizeof file.header,
                   sizeof file.attr + sizeof file.ids,
                   {offsetof(File, attr), sizeof file.attr + sizeof file.ids},
                   {offsetof(File, mmap), sizeof file.mmap + sizeof file.samples},
                   .features = {1 << FEATURE_HOSTNAME}},
        .attr = {.size = sizeof file.attr,
                 .sample_period = 1,
                 .sample_type =
                     PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN},
        .mmap = {{PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, sizeof file.mmap},
                 1,
                 1,
                 0x1000,
                 0x1000,
                 0,
                 "/none/app"},
        .feature = {offsetof(File, hostname_size),
                    sizeof file.hostname_size + sizeof file.hostname},
        .hostname_size = sizeof file.hostname,
        .hostname = "box",
    };
    for (uint64_t i = 0; i < SAMPLES; i++)
        file.samples[i] =
            (SampleRecord){{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(SampleRecord)},
                           0x1010,
                           1,
                           1,
                           i + 1,
                           3,
                           {PERF_CONTEXT_USER, 0x1010, 0x1020 + i}};
    return file;
}

static Profile *analyze_bytes(const void *bytes, size_t size, GError **error)
{
    g_autofree char *path = NULL;
    const int fd = g_file_open_tmp(NULL, &path, NULL);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
    Profile *profile = analyze(path, &(SymbolPaths){0}, &(AnalysisOptions){0}, error);
    g_unlink(path);
    return profile;
}

static void a_file_cut_at_any_byte_gives_its_whole_records(void **state G_GNUC_UNUSED)
{
    const File file = whole_file();
    for (size_t size = 1; size <= sizeof file; size++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(Profile) profile = analyze_bytes(&file, size, &error);
        if (size < offsetof(File, mmap)) {
            assert_int_equal(error_status(error), STATUS_PARTIAL);
            continue;
        }
        const size_t first = offsetof(File, samples);
        assert_int_equal(profile->quality.samples,
                         MIN((MAX(size, first) - first) / sizeof(SampleRecord), SAMPLES));
        assert_int_equal(profile->quality.partial, size < sizeof file);
    }
}

static void damage_anywhere_gives_a_report_or_an_error(void **state G_GNUC_UNUSED)
{
    FILE *sink = fopen("/dev/null", "w");
    for (size_t at = 0; at < sizeof(File); at++) {
        for (unsigned flip = 0x08; flip <= UINT8_MAX; flip += 0xf7) {
            File file = whole_file();
            ((uint8_t *)&file)[at] ^= (uint8_t)flip;
            g_autoptr(GError) error = NULL;
            g_autoptr(Profile) profile = analyze_bytes(&file, sizeof file, &error);
            assert_true(!profile != !error);
            if (profile) {
                assert_in_range(profile->quality.samples, 0,
                                SAMPLES + 1); /* the mapping may become one */
                report_summary(profile, sink);
            }
        }
    }
    fclose(sink);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_of_a_space_matches_a_plain_array),
        cmocka_unit_test(a_file_cut_at_any_byte_gives_its_whole_records),
        cmocka_unit_test(damage_anywhere_gives_a_report_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
