#include "host/unwind/cpu.h"

#define SIGNAL_RETURN(setup, call, offset)                                                         \
    {                                                                                              \
        CODE_PATTERN(setup call), sizeof(setup) - 1, offset                                        \
    }
#define LIST(field, count, array) .field = (array), .count = G_N_ELEMENTS(array)

/* perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, flags, six segments, then r8 to r15. */
#define X86_NOT_GENERAL                                                                            \
    NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER
static const uint8_t x86_sampled[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
static const uint8_t x86_64_sampled[] = {0, 3, 2,  1,  4,  5,  6,  7, 16, X86_NOT_GENERAL,
                                         8, 9, 10, 11, 12, 13, 14, 15};
static const uint8_t x86_64_signal_saved[] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                              4, 6, 3,  1,  0,  2,  7,  16};
static const SignalReturn x86_64_signal_returns[] = {
    SIGNAL_RETURN("\x48\xc7\xc0\x0f\0\0\0", "\x0f\x05", 40), /* mov $15, %rax; syscall */
    SIGNAL_RETURN("\xb8\x0f\0\0\0", "\x0f\x05", 40),         /* mov $15, %eax; syscall */
};

/* Its signal frames are left to the tables of the vdso. */
static const Cpu cpu_x86 = {
    .word_size = 4,
    .register_count = 9,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .link = NO_REGISTER,
    .code_bits = UINT32_MAX,
    .record_ends_frame = true,
    LIST(sampled, sampled_count, x86_sampled),
};

static const Cpu cpu_x86_64 = {
    .word_size = 8,
    .register_count = 17,
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .link = NO_REGISTER,
    .code_bits = UINT64_MAX,
    .record_ends_frame = true,
    LIST(sampled, sampled_count, x86_64_sampled),
    LIST(signal_saved, signal_saved_count, x86_64_signal_saved),
    LIST(signal_returns, signal_return_count, x86_64_signal_returns),
};

static const uint8_t arm64_in_order[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                         11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                         22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};
static const SignalReturn arm64_signal_returns[] = {
    SIGNAL_RETURN("\x68\x11\x80\xd2", "\x01\0\0\xd4", 312), /* mov x8, #139; svc #0 */
};

static const Cpu cpu_arm64 = {
    .word_size = 8,
    .register_count = 33,
    .sp = 31,
    .fp = 29,
    .pc = 32,
    .link = 30,
    .code_bits = UINT64_MAX,
    .signs_pointers = true,
    LIST(sampled, sampled_count, arm64_in_order),
    LIST(signal_saved, signal_saved_count, arm64_in_order),
    LIST(signal_returns, signal_return_count, arm64_signal_returns),
};

static const uint8_t arm_in_order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* An arm64 kernel also gives lr, sp and pc in the places of its own. */
#define FIVE_UNUSED NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER
static const uint8_t arm_on_arm64_sampled[] = {
    0,  1,  2,  3,  4,           5,           6,           7,  8,  9, 10,
    11, 12, 13, 14, FIVE_UNUSED, FIVE_UNUSED, FIVE_UNUSED, 14, 13, 15};

/* mov r7, #119 (sigreturn) or #173 (rt_sigreturn); svc #0. In ARM, Thumb and Thumb-2. */
static const SignalReturn arm_signal_returns[] = {
    SIGNAL_RETURN("\x77\x70\xa0\xe3", "\0\0\0\xef", 32),
    SIGNAL_RETURN("\xad\x70\xa0\xe3", "\0\0\0\xef", 160),
    SIGNAL_RETURN("\x77\x27", "\0\xdf", 32),
    SIGNAL_RETURN("\xad\x27", "\0\xdf", 160),
    SIGNAL_RETURN("\x4f\xf0\x77\x07", "\0\xdf", 32),
    SIGNAL_RETURN("\x4f\xf0\xad\x07", "\0\xdf", 160),
};

#define ARM_CPU(sampled_registers)                                                                 \
    {                                                                                              \
        .word_size = 4, .register_count = 16, .sp = 13, .fp = 11, .pc = 15, .link = 14,            \
        .code_bits = UINT32_MAX - 1, .record_ends_frame = true, .record_may_be_below = true,       \
        LIST(sampled, sampled_count, sampled_registers),                                           \
        LIST(signal_saved, signal_saved_count, arm_in_order),                                      \
        LIST(signal_returns, signal_return_count, arm_signal_returns),                             \
    }

static const Cpu cpu_arm = ARM_CPU(arm_in_order);
static const Cpu cpu_arm_on_arm64 = ARM_CPU(arm_on_arm64_sampled);

const Cpu *cpu_for(Arch arch, bool is_narrow)
{
    switch (arch) {
    case ARCH_X86:
        return &cpu_x86;
    case ARCH_X86_64:
        return is_narrow ? &cpu_x86 : &cpu_x86_64;
    case ARCH_ARM:
        return &cpu_arm;
    case ARCH_ARM64:
        return is_narrow ? &cpu_arm_on_arm64 : &cpu_arm64;
    default:
        return NULL;
    }
}
