/* Shares a batch among threads. They last for one call, so a fork finds none missing. */
#pragma once

#include "network.h"
#include "tokenizer.h"

/* A text: `size` bytes of UTF-8, or else `size` ids that have been checked. */
typedef struct {
    const void *data;
    size_t size;
    bool is_ids;
} Input;

typedef struct {
    const Network *network;
    const Tokenizer *tokenizer;
    /* With `second`, `out` gets each pair's logits. Without, it gets each text's vector. */
    const Input *first, *second;
    ptrdiff_t count;
    Matrix out;
    /* Optional, for a batch of one pair: where each text's attention goes. */
    Matrix attention[2];
    /* Of all the texts: tokens, unknown tokens, and texts that were cut at `max_length`. */
    atomic_ptrdiff_t tokens, unknown, truncated;
    atomic_ptrdiff_t next;
    atomic_bool lacks_memory;
} Batch;

/* Touches no Python object. Returns false for lack of memory. */
bool batch_run(Batch *, ptrdiff_t threads);
