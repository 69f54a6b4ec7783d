/* What to tell users about stacks that stop early. */
#include "host/unwind/unwind.h"

static const struct {
    const char *cause, *fix;
} ends[UNWIND_END_COUNT] = {
    [UNWIND_COMPLETE] = {"complete", ""},
    [UNWIND_STACK_CUT] = {"the copy of the stack ended",
                          "record with --call-graph dwarf,65528, or with --call-graph fp if the "
                          "stack is deeper still"},
    [UNWIND_NO_BINARY] = {"a binary is not on this machine",
                          "run `devprof pull-symbols -i RECORDING`, or pass --symdir"},
    [UNWIND_NO_TABLES] = {"code has no unwind tables or frame pointers",
                          "build it with -fasynchronous-unwind-tables, or pass --symdir with a "
                          "build that has .debug_frame"},
    [UNWIND_BAD_ADDRESS] = {"a return address is in no mapping",
                            "if mapping records were lost, record with a larger -m; else the "
                            "code's unwind tables are wrong there"},
    [UNWIND_BAD_RULE] = {"an unwind rule needs what the sample lacks",
                         "record with --raw-stacks, or with --call-graph fp"},
    [UNWIND_TOO_DEEP] = {"the stack has more than 4096 frames", "look for runaway recursion"},
};

const char *unwind_end_cause(UnwindEnd end)
{
    return ends[end].cause;
}

const char *unwind_end_fix(UnwindEnd end)
{
    return ends[end].fix;
}
