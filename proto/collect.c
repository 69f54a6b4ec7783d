#include "proto/collect.h"

#include <ctype.h>

void collect_config_write(const CollectConfig *config, Buffer *out)
{
    buffer_put(out, &config->limits, sizeof config->limits);
    buffer_string(out, config->provider);
    buffer_string(out, config->binary_pattern);
    buffer_string(out, config->event_name);
    buffer_u32(out, (uint32_t)cursor_left(&config->request));
    buffer_put(out, config->request.at, cursor_left(&config->request));
}

bool collect_config_read(CollectConfig *config, Cursor *in)
{
    cursor_read(in, &config->limits, sizeof config->limits);
    config->provider = cursor_string(in);
    config->binary_pattern = cursor_string(in);
    config->event_name = cursor_string(in);
    config->request = cursor_slice(in, cursor_u32(in));
    return !in->failed && config->limits.interval_ms;
}

bool collect_config_request(const CollectConfig *config, RecordRequest *request, Buffer *storage)
{
    /* The copy is aligned. */
    buffer_put(storage, config->request.at, cursor_left(&config->request));
    return record_request_read(request, buffer_cursor(storage));
}

bool collect_name_is_plain(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return false;
    return *name && *name != '.';
}
