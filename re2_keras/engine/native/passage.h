/* Reads a passage of any length for a query: counts over all of it, and the choice of its window.
   `re2_keras/layers/passage.py` is the definition. */
#pragma once

#include "network.h"

/* One thread's memory of a query. It grows in step with the passages' lengths. */
typedef struct {
    /* A row for each id met since the query came: its embedding times each query token's. */
    Matrix products;
    int32_t *places; /* for each id: 0, or its row from 1 */
    int32_t *met;    /* for each row: its id */
    PassageToken *tokens;
    float *blocks; /* for each STRIDE tokens: each query token's best cosine */
    size_t product_bytes, met_bytes, token_bytes, block_bytes;
    float total_gate;
    ptrdiff_t aligned; /* the tokens of the last passage's window */
} Reader;

/* All the work that needs only the query, which is the first text and has been encoded. */
void read_query(const Network *, Workspace *, Reader *);
/* Fills the summary and the trust of the group's pair number `pair`, and the window's `products`.
   Returns the place of the window's first token, or -1 for lack of memory. */
ptrdiff_t read_passage(const Network *, Workspace *, Reader *, const int32_t *ids, ptrdiff_t length,
                       ptrdiff_t pair);
void reader_free(Reader *);
