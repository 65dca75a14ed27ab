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

/* What was read of a pair. Without a window, or with ids for a text, the last ones are 0. */
typedef struct {
    int32_t is_cut[2];
    int32_t window_start, window_length; /* in tokens */
    Span window;                         /* in characters */
} Reading;

/* How many tokens are read of a pair's first text. */
static inline ptrdiff_t first_length(const Network *net, const Tokenizer *tokenizer) {
    ptrdiff_t most = (ptrdiff_t)tokenizer->max_length;
    return net->window ? lesser(most, QUERY_LENGTH) : most;
}

typedef struct {
    const Network *network;
    const Tokenizer *tokenizer;
    /* With `second`, `out` gets each pair's logits. Without, it gets each text's vector. */
    const Input *first, *second;
    ptrdiff_t count;
    Matrix out;
    Reading *readings; /* zeroed, one for each pair or text */
    /* Optional, for a batch of one pair: where each text's attention goes. They get its shape. */
    Matrix attention[2];
    /* Of all the texts: tokens, unknown tokens, and texts that were cut at their limit. */
    atomic_ptrdiff_t tokens, unknown, truncated;
    atomic_ptrdiff_t next;
    atomic_bool lacks_memory;
} Batch;

/* Touches no Python object. Returns false for lack of memory. */
bool batch_run(Batch *, ptrdiff_t threads);
