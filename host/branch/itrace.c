#include "host/branch/itrace.h"

#include <string.h>

enum {
    DEFAULT_PERIOD = 101, /* a prime, so that it keeps step with few loops */
    DEFAULT_CHAIN_DEPTH = 16,
    DEFAULT_LAST_BRANCHES = 64,
};

static uint64_t take_number(const char **text, uint64_t absent)
{
    if (!g_ascii_isdigit(**text))
        return absent;
    return g_ascii_strtoull(*text, (char **)text, 10);
}

static bool take_period(const char **text, Itrace *itrace, GError **error)
{
    const bool has_number = g_ascii_isdigit(**text);
    const uint64_t period = take_number(text, DEFAULT_PERIOD);
    itrace->period = MAX(period, 1);
    if (**text == 't' || (**text && strchr("mun", **text) && (*text)[1] == 's'))
        return FAIL(error, STATUS_USAGE,
                    "a trace has no clock to sample by; give --itrace a period in instructions, as "
                    "in i1000i");
    *text += has_number && **text == 'i';
    return true;
}

static bool take_size(const char **text, uint32_t absent, uint32_t *size, GError **error)
{
    const uint64_t number = take_number(text, absent);
    *size = (uint32_t)number;
    return (number && number <= ITRACE_MAX_SIZE) ||
           FAIL(error, STATUS_USAGE, "the sizes in --itrace must be from 1 to %d", ITRACE_MAX_SIZE);
}

static bool take_letter(const char **text, Itrace *itrace, GError **error)
{
    switch (*(*text)++) {
    case 'i':
        return take_period(text, itrace, error);
    case 'g':
        return take_size(text, DEFAULT_CHAIN_DEPTH, &itrace->chain_depth, error);
    case 'l':
        return take_size(text, DEFAULT_LAST_BRANCHES, &itrace->last_branches, error);
    case 'e': /* errors are always reported */
    case ',':
    case ' ':
        return true;
    default:
        return FAIL(error, STATUS_USAGE,
                    "--itrace takes iNi (a sample every N instructions), gN (call chains) and lN "
                    "(last branches), as in g16i3il64, and not '%s'; for every branch, use "
                    "report -b",
                    *text - 1);
    }
}

bool itrace_parse(Itrace *itrace, const char *text, GError **error)
{
    *itrace = (Itrace){DEFAULT_PERIOD, text && *text ? 0 : ITRACE_MAX_SIZE, 0};
    while (text && *text)
        if (!take_letter(&text, itrace, error))
            return false;
    return true;
}
