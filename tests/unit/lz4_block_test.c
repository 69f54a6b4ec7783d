/* What the agent packs, liblz4 unpacks. Buffers have their exact sizes, for ASan to watch. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <lz4.h>

#include "proto/lz4_block.h"
#include "proto/wire.h"

/* Zero if it did not pack. */
static size_t round_trip(const uint8_t *bytes, size_t size)
{
    g_autofree uint8_t *plain = g_memdup2(bytes, size);
    g_autofree uint8_t *packed = g_malloc(size);
    g_autofree char *unpacked = g_malloc(size);
    const size_t packed_size = lz4_block_pack(plain, size, packed, size);
    if (packed_size) {
        assert_int_equal(LZ4_decompress_safe((char *)packed, unpacked, (int)packed_size, (int)size),
                         size);
        assert_memory_equal(unpacked, plain, size);
    }
    return packed_size;
}

static void a_real_program_shrinks(void **state)
{
    (void)state;
    g_autofree char *program = NULL;
    gsize size = 0;
    assert_true(g_file_get_contents("/proc/self/exe", &program, &size, NULL));
    size = MIN(size, WIRE_MAX_DATA);
    assert_in_range(round_trip((uint8_t *)program, size), 1, size * 3 / 4);
}

static void noise_does_not_pack_and_zeros_do(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree uint8_t *bytes = g_malloc0(WIRE_MAX_DATA);
    assert_in_range(round_trip(bytes, WIRE_MAX_DATA), 1, WIRE_MAX_DATA / 200);
    for (size_t i = 0; i < WIRE_MAX_DATA; i++)
        bytes[i] = (uint8_t)g_rand_int(random);
    assert_int_equal(round_trip(bytes, WIRE_MAX_DATA), 0);
}

/* Runs and repeats of every length, near and beyond the reach of a match. */
static void mixtures_of_every_size_come_back(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree uint8_t *bytes = g_malloc(WIRE_MAX_DATA);
    unsigned packed = 0;
    for (size_t size = 0; size < WIRE_MAX_DATA / 4; size += 1 + size / 200) {
        for (size_t at = 0; at < size;) {
            const size_t length = (size_t)g_rand_int_range(random, 1, at % 7 ? 20 : 600);
            const size_t distance =
                g_rand_boolean(random) ? g_rand_int(random) % (MIN(at, 70000) + 1) : 0;
            for (const size_t end = MIN(at + length, size); at < end; at++)
                bytes[at] = distance ? bytes[at - distance] : (uint8_t)g_rand_int(random);
        }
        packed += round_trip(bytes, size) != 0;
    }
    assert_true(packed > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_real_program_shrinks),
        cmocka_unit_test(noise_does_not_pack_and_zeros_do),
        cmocka_unit_test(mixtures_of_every_size_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
