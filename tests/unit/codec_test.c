/* Seeded round trips through the sample codec and the wire's frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "proto/codec.h"
#include "proto/intmap.h"
#include "proto/wire.h"
#include "tests/unit/support/round_trip.h"

enum {
    THREADS = 5,
    STACK_WORDS = 6000,
    REGISTERS = 6,
    CODE_START = 0x400000,
    CODE_SIZE = 0x4000,
    ROUNDS = 1500,
};

#define STACK_TOP 0xbef00000U

typedef struct {
    GRand *random;
    size_t word_size;
    bool filtered;
    uint8_t stacks[THREADS][STACK_WORDS * sizeof(uint64_t)];
} Program;

static uint64_t code_address(const void *context, uint64_t word)
{
    (void)context;
    return word - CODE_START < CODE_SIZE ? word : 0;
}

static uint32_t below(const Program *program, uint32_t limit)
{
    return (uint32_t)g_rand_int_range(program->random, 0, (int32_t)limit);
}

/* Data words are odd and far from the code and the stack, so a filter must drop exactly those. */
static uint64_t random_word(const Program *program, uint64_t address)
{
    const uint64_t kinds[] = {0, CODE_START + 4 * below(program, 300),
                              address + 8 * below(program, 99),
                              0x41000001 + 2 * below(program, 1 << 20)};
    return kinds[below(program, G_N_ELEMENTS(kinds))];
}

static void put_expected_word(const Program *program, uint64_t word, size_t size, Buffer *out)
{
    const uint64_t kept = program->filtered && word % 2 ? 0 : word;
    buffer_put(out, &kept, size);
}

/* Changes the innermost part of a thread's stack, encodes it, and writes what must come out. */
static void encode_next(Program *program, Encoder *encoder, Buffer *encoded, Buffer *expected)
{
    const uint32_t thread = below(program, THREADS);
    const size_t word_size = program->word_size;
    const size_t size = below(program, STACK_WORDS) * word_size;
    uint8_t *stack = program->stacks[thread] + sizeof program->stacks[thread] - size;
    const uint64_t sp = STACK_TOP - thread * 0x100000 - size;
    for (size_t at = 0; at < size; at += word_size * (1 + below(program, 1 + (uint32_t)at / 16))) {
        const uint64_t word = random_word(program, sp + at);
        memcpy(stack + at, &word, word_size);
    }
    const uint64_t chain[] = {below(program, 3), PERF_CONTEXT_KERNEL, below(program, 2), 7};
    const size_t depth = below(program, G_N_ELEMENTS(chain) + 1);
    uint64_t registers[REGISTERS] = {sp};
    for (size_t i = 1; i < REGISTERS; i++)
        registers[i] = random_word(program, sp);
    /* The first and the last thread share a slot. */
    CodecSample sample = {.head = {.header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0},
                                   .id = 1 + below(program, 2),
                                   .ip = CODE_START + 4 * below(program, 99),
                                   .pid = 9,
                                   .tid = 32 * thread,
                                   .time = g_rand_int(program->random),
                                   .cpu = below(program, 2),
                                   .period = below(program, 1000)},
                          .has_chain = true,
                          .chain = cursor_over(chain, depth * sizeof *chain),
                          .has_stack = true,
                          .abi = word_size == 4 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64,
                          .registers = cursor_over(registers, sizeof registers),
                          .stack = cursor_over(stack, size)};
    const StackFilter filter = {code_address, NULL, 1};
    encoder_put_sample(encoder, &sample, program->filtered ? &filter : NULL, encoded);

    buffer_zeros(expected, sizeof sample.head);
    buffer_u64(expected, depth);
    buffer_put(expected, chain, depth * sizeof *chain);
    buffer_u64(expected, sample.abi);
    for (size_t i = 0; i < REGISTERS; i++)
        put_expected_word(program, registers[i], sizeof *registers, expected);
    buffer_u64(expected, size + (-size & 7));
    for (size_t at = 0; at < size; at += word_size) {
        uint64_t word = 0;
        memcpy(&word, stack + at, word_size);
        put_expected_word(program, word, word_size, expected);
    }
    buffer_zeros(expected, -size & 7);
    if (size)
        buffer_u64(expected, size);
    sample.head.header.size = (uint16_t)expected->size;
    memcpy(expected->data, &sample.head, sizeof sample.head);
}

static Program *program_new(size_t word_size, bool filtered)
{
    Program *program = g_new0(Program, 1);
    program->random = g_rand_new_with_seed((uint32_t)word_size + filtered);
    program->word_size = word_size;
    program->filtered = filtered;
    return program;
}

static void round_trip(size_t word_size, bool filtered)
{
    g_autofree Program *program = program_new(word_size, filtered);
    g_autoptr(GRand) random = program->random;
    Encoder *encoder = encoder_new();
    Decoder *decoder = decoder_new();
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_BUFFER encoded = {0};
        AUTO_BUFFER expected = {0};
        AUTO_BUFFER decoded = {0};
        encode_next(program, encoder, &encoded, &expected);
        Cursor in = buffer_cursor(&encoded);
        assert_true(decoder_take_record(decoder, &in, &decoded));
        assert_int_equal(cursor_left(&in), 0);
        assert_int_equal(decoded.size, expected.size);
        assert_int_equal(memcmp(decoded.data, expected.data, expected.size), 0);
    }
    encoder_free(encoder);
    decoder_free(decoder);
}

static void raw_samples_come_back_whole(void **state)
{
    (void)state;
    round_trip(sizeof(uint64_t), false);
    round_trip(sizeof(uint32_t), false);
}

static void filtered_samples_lose_only_data(void **state)
{
    (void)state;
    round_trip(sizeof(uint64_t), true);
    round_trip(sizeof(uint32_t), true);
}

static void samples_of_any_shape_come_back(void **state)
{
    (void)state;
    enum {
        SEEDS = 100,
        RECIPE_WORDS = 2000
    };
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint32_t recipe[RECIPE_WORDS];
        for (size_t i = 0; i < RECIPE_WORDS; i++)
            recipe[i] = g_rand_int(random);
        if (!samples_survive_round_trip(cursor_over(recipe, sizeof recipe)))
            fail_msg("with seed %u", seed);
    }
}

static void damage_yields_a_whole_record_or_nothing(void **state)
{
    (void)state;
    g_autofree Program *program = program_new(sizeof(uint64_t), true);
    g_autoptr(GRand) random = program->random;
    Encoder *encoder = encoder_new();
    Decoder *decoder = decoder_new();
    unsigned refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_BUFFER encoded = {0};
        AUTO_BUFFER expected = {0};
        AUTO_BUFFER decoded = {0};
        encode_next(program, encoder, &encoded, &expected);
        encoded.data[below(program, MIN((uint32_t)encoded.size, 60))] =
            (uint8_t)below(program, 256);
        Cursor in = buffer_cursor(&encoded);
        refused += !decoder_take_record(decoder, &in, &decoded);
        struct perf_event_header header;
        Cursor out = buffer_cursor(&decoded);
        cursor_read(&out, &header, sizeof header);
        assert_int_equal(header.size, decoded.size);
    }
    assert_true(refused > 0);
    encoder_free(encoder);
    decoder_free(decoder);
}

static void frames_notice_every_changed_byte(void **state)
{
    (void)state;
    AUTO_BUFFER bytes = {0};
    wire_put_frame(&bytes, WIRE_DATA, "payload", sizeof "payload");
    WireFrame frame;
    for (size_t i = 0; i < bytes.size; i++) {
        assert_int_equal(wire_reader_next(&(WireReader){{bytes.data, i, i}, 0}, &frame),
                         WIRE_INCOMPLETE);
        bytes.data[i] ^= 1;
        assert_int_equal(wire_reader_next(&(WireReader){bytes, 0}, &frame), WIRE_DAMAGED);
        bytes.data[i] ^= 1;
    }
    assert_int_equal(wire_reader_next(&(WireReader){bytes, 0}, &frame), WIRE_FRAME);
    assert_string_equal(cursor_string(&frame.payload), "payload");
}

static void integer_map_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        KEYS = 200
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t expected[KEYS] = {0};
    IntMap map = {0};
    for (uint64_t round = 1; round < ROUNDS; round++) {
        const uint64_t key = g_rand_int(random) % KEYS;
        expected[key] = g_rand_boolean(random) ? round : 0;
        if (expected[key])
            intmap_put(&map, key, round);
        else
            intmap_remove(&map, key);
        for (uint64_t each = 0; each < KEYS; each++)
            assert_int_equal(intmap_get(&map, each), expected[each]);
    }
    intmap_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(raw_samples_come_back_whole),
        cmocka_unit_test(filtered_samples_lose_only_data),
        cmocka_unit_test(samples_of_any_shape_come_back),
        cmocka_unit_test(damage_yields_a_whole_record_or_nothing),
        cmocka_unit_test(frames_notice_every_changed_byte),
        cmocka_unit_test(integer_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
