/* Why a request failed. The agent states the facts, and the host adds the remedy. */
#pragma once

#include "proto/messages.h"

typedef struct {
    WireError error;
    char text[1024];
} Failure;

/* Takes errno as it stands, and adds its text unless it is zero. */
void failure_set(Failure *failure, WireCause cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define FAILED(...) (failure_set(__VA_ARGS__), false)
