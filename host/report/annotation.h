/* An annotation lays one function's samples over its instructions and source lines. */
#pragma once

#include <stdio.h>

#include "host/object/disassembler.h"
#include "host/profile/profile.h"

typedef struct {
    uint64_t samples, weight;
} Heat;

typedef struct {
    const char *file;
    uint64_t number;
    const char *inlined; /* the inlined function that the line belongs to, or NULL */
    char *text;          /* NULL without the source file */
    Heat heat;
} AnnotatedLine;

typedef struct {
    Instruction instruction; /* with a NULL text if the code is not on this machine */
    AnnotatedLine *line;     /* may be NULL */
    Heat heat;
} AnnotatedInstruction;

typedef struct {
    const ProfileEvent *event;
    const ProfileBinary *binary;
    Symbol symbol;
    Heat heat;
    GArray *instructions; /* AnnotatedInstruction, in order */
    GPtrArray *lines;     /* AnnotatedLine, hottest first */
    GPtrArray *notices;   /* what is missing or doubtful, each with its fix */
} Annotation;

typedef struct {
    const char *symbol;  /* NULL for the hottest function */
    char **source_dirs;  /* NULL or NULL-terminated */
    int64_t recorded_at; /* seconds since 1970 */
    DisassemblerOptions disassembler;
} AnnotationOptions;

/* An Annotation for each function of that name with samples of `event`, hottest first; if there is
 * none, for each that it was inlined into. They borrow from `binaries` and from the profile, which
 * needs the detail of addresses. */
GPtrArray *annotations_new(const Profile *profile, uint32_t event, BinarySet *binaries,
                           const AnnotationOptions *options, GError **error);

void annotations_write_text(const GPtrArray *annotations, FILE *out);
void annotations_write_json(const GPtrArray *annotations, FILE *out);
