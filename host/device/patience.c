#include "host/device/patience.h"

#include "host/link/io.h"

#define MAX_ANSWER_SIZE (32ULL << 30)

enum {
    PROGRESS_SIZE = 32 << 10
};

Patience patience_start(void)
{
    return (Patience){deadline_in_seconds(PATIENCE_SECONDS), 0};
}

void patience_count(Patience *patience, size_t bytes)
{
    const bool is_progress = patience->bytes % PROGRESS_SIZE + bytes >= PROGRESS_SIZE;
    patience->bytes += bytes;
    if (is_progress && patience->bytes <= MAX_ANSWER_SIZE)
        patience->deadline = deadline_in_seconds(PATIENCE_SECONDS);
}

int patience_left_ms(const Patience *patience)
{
    return deadline_remaining_ms(patience->deadline);
}
