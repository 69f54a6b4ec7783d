#include "host/analyze/history.h"

#include <stdlib.h>

#include "proto/memory.h"

void history_put(History *history, uint64_t key, uint64_t time, uint64_t value)
{
    uint64_t number = intmap_get(&history->track_by_key, key);
    if (!number) {
        ARRAY_PUSH(history->tracks, history->track_count) = (Track){0};
        number = history->track_count;
        intmap_put(&history->track_by_key, key, number);
    }
    Track *track = &history->tracks[number - 1];
    if (track->count && track->versions[track->count - 1].time == time)
        track->versions[track->count - 1].value = value;
    else
        ARRAY_PUSH(track->versions, track->count) = (Version){time, value};
}

static Track track_of(const History *history, uint64_t key)
{
    const uint64_t number = intmap_get(&history->track_by_key, key);
    return number ? history->tracks[number - 1] : (Track){0};
}

static size_t count_until(Track track, uint64_t time)
{
    if (!track.count || track.versions[track.count - 1].time <= time)
        return track.count;
    size_t low = 0;
    for (size_t high = track.count - 1; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (track.versions[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t history_at(const History *history, uint64_t key, uint64_t time)
{
    const Track track = track_of(history, key);
    const size_t count = count_until(track, time);
    return count ? track.versions[count - 1].value : 0;
}

const Version *history_after(const History *history, uint64_t key, uint64_t time)
{
    const Track track = track_of(history, key);
    const size_t count = count_until(track, time);
    return count < track.count ? &track.versions[count] : NULL;
}

void history_clear(History *history)
{
    for (size_t i = 0; i < history->track_count; i++)
        free(history->tracks[i].versions);
    free(history->tracks);
    intmap_clear(&history->track_by_key);
    *history = (History){0};
}
