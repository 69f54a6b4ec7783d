/* The sample codec turns perf records into few bytes, and back. A sample is sent as what changed
 * since its thread's last one, and an address that was seen before costs two bytes. Each stream has
 * one encoder and one decoder, which must see the same records in the same order. */
#pragma once

#include "proto/records.h"

/* A sample as the kernel wrote it, taken apart. */
typedef struct {
    SampleHead head;
    bool has_chain;
    Cursor chain;     /* u64 entries, leaf first */
    Cursor verbatim;  /* the fields between the chain and the registers */
    bool has_stack;   /* the event asks for user registers and a stack */
    uint64_t abi;     /* zero in a kernel thread, which has neither */
    Cursor registers; /* u64 each, at most 64 */
    unsigned sp_index;
    Cursor stack; /* the valid part */
} CodecSample;

/* Keeps of registers and stack words only what unwinding reads: pointers into the stack, and
 * whatever `code_address` returns for the rest. */
typedef struct {
    uint64_t (*code_address)(const void *context, uint64_t word); /* zero if it is none */
    const void *context;
    uint64_t version; /* never zero; differs whenever the answers may */
} StackFilter;

typedef struct Encoder Encoder;
typedef struct Decoder Decoder;

Encoder *encoder_new(void);
void encoder_free(Encoder *encoder);

/* With a NULL filter, registers and stack are kept whole. */
void encoder_put_sample(Encoder *encoder, const CodecSample *sample, const StackFilter *filter,
                        Buffer *out);

/* Any other record, as it is. */
void encoder_put_record(Cursor record, Buffer *out);

Decoder *decoder_new(void);
void decoder_free(Decoder *decoder);

/* Appends the next perf record to `out`. False, with nothing appended, if `in` is damaged. */
bool decoder_take_record(Decoder *decoder, Cursor *in, Buffer *out);

/* Takes the next record only if it is of `type`, which is not the samples'. */
bool decoder_take_if(Cursor *in, uint32_t type, Cursor *record);
