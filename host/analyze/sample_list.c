#include "host/analyze/sample_list.h"

enum {
    STRING_CHUNK_SIZE = 1 << 16
};

void sample_list_free(SampleList *list)
{
    g_free(list->samples);
    g_free(list->frames);
    g_clear_pointer(&list->fields, g_string_chunk_free);
    g_free(list);
}

static void make_room(SampleList *list, uint32_t depth)
{
    if (list->sample_count == list->sample_capacity) {
        list->sample_capacity = 2 * list->sample_count + 1;
        list->samples = g_renew(RawSample, list->samples, list->sample_capacity);
    }
    if (list->frame_count + depth > list->frame_capacity) {
        list->frame_capacity = 2 * list->frame_count + depth;
        list->frames = g_renew(RawFrame, list->frames, list->frame_capacity);
    }
}

void sample_list_add(SampleList *list, const ListedSample *sample, uint32_t thread,
                     const Location *frames, uint32_t depth)
{
    make_room(list, depth);
    uint32_t level = stack_shared_depth(list->locations, list->depth, frames, depth);
    uint32_t number = level ? list->numbers[level - 1] : 0;
    for (; level < depth; level++) {
        list->locations[level] = frames[depth - 1 - level];
        list->frames[list->frame_count++] = (RawFrame){list->locations[level], number};
        number = list->numbers[level] = (uint32_t)list->frame_count;
    }
    list->depth = depth;
    RawSample *added = &list->samples[list->sample_count++];
    *added = (RawSample){*sample, thread, number - 1};
    if (!sample->fields)
        return;
    if (!list->fields)
        list->fields = g_string_chunk_new(STRING_CHUNK_SIZE);
    added->sample.fields = g_string_chunk_insert(list->fields, sample->fields);
}

GStringChunk *sample_list_reset(SampleList *list)
{
    list->sample_count = list->frame_count = list->depth = 0;
    return g_steal_pointer(&list->fields);
}
