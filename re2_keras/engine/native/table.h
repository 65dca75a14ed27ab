/* What a block's linear maps make of each token's embedding, computed when it is first met. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "kernels.h"

typedef struct {
    Matrix kernel, bias;
    Apply *apply;
    bool is_bfloat16; /* as in an int8 model. If not, the rows are floats */
    char *rows;
    ptrdiff_t capacity;
    /* For each id: 0, or its place in `rows` from 1. No lock, so a fork can inherit none. */
    _Atomic int32_t *places;
    atomic_ptrdiff_t used;
} Table;

/* Keeps the first tokens that fit in `bytes`: in real text, those are the common ones. */
bool table_allocate(Table *, ptrdiff_t vocabulary_size, size_t bytes);
void table_free(Table *);

/* Points `found` at each token's row: in the table, or else in `spare`. Overwrites `gathered`. */
void table_look_up(Table *, const int32_t *ids, Matrix embedded, Matrix gathered, Matrix spare,
                   const void **found);
