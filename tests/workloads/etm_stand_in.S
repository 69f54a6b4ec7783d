/* Has the branches of etm_test_loop, the program in the public CoreSight recording, and nothing
 * else of it. A decoder looks only at those. */
#define AT(address) .rept (address - 0x1000 - (. - start)) / 4; nop; .endr

    .text
    .globl start
start:
    AT(0x1004); b start + 0x0c
    AT(0x1050); bl start + 0xe0
    AT(0x106c); b.lt start + 0x74
    b start + 0x84
    AT(0x1080); b start + 0x5c
    AT(0x1088); ret
    AT(0x10a0); bl start + 0x54
    AT(0x10b0); ret
    AT(0x10d0); br x17
    AT(0x10ec); br x17
