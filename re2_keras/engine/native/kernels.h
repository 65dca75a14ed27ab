/* The arithmetic, once for each instruction set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The floats in the widest vector. */
enum { PADDING = 16, CACHE_LINE = 64 };

/* A view. Kernels may read and write each row up to its next multiple of PADDING columns. */
typedef struct {
    float *data;
    ptrdiff_t rows, columns, stride;
} Matrix;

typedef enum { LINEAR, RELU, GELU } Activation;

/* Rows of a table to add to a product. Row r gets `taps` parts, each as wide as the product: part
   t is in `rows[r + t]`, t such widths after the column `first`. */
typedef struct {
    const void *const *rows;
    ptrdiff_t first, taps;
} Lookups;

/* out = activation(start + lookups + left x weights), where `start` may be `out` or have a stride
   of 0. A row's result does not depend on the other rows, so neither does a pair's on its batch. */
typedef void Apply(Matrix out, Matrix start, Lookups, Matrix left, Matrix weights, Activation);

/* Weights in int8 have a row of the columns' scales, one of their sums, and then a row for every
   four inputs, with four weights in the place of each float. `weights.py` makes them. */
enum { SCALES, SUMS, FIRST_STEP, INPUTS_A_STEP = 4, MOST_INT8_INPUTS = 8192 };
/* The upper half of a float, in which the tables of an int8 model are kept. */
typedef uint16_t Bfloat16;

/* A row for each id: of floats, or, where there are `scales`, of int8 steps of the row's scale. */
typedef struct {
    const void *values;
    const float *scales;
    ptrdiff_t rows, columns;
} Embeddings;

/* A passage is read in blocks of STRIDE tokens, and a window starts where a block does. */
enum { STRIDE = 8, RAMPS = 5, COSINE_LEVELS = 16 };

/* Rises from 0 at `start` to 1. */
typedef struct {
    float start, slope;
} Ramp;

typedef struct {
    int32_t row;
    float inverse_norm;
} PassageToken;

/* Those of a query's tokens, which are the columns, with the `length` tokens of a passage. */
typedef struct {
    Matrix products;
    const float *inverse_norms; /* of the columns, and then zeros */
    const PassageToken *tokens;
    ptrdiff_t length;
} Cosines;

typedef struct {
    const char *name;
    bool (*runs_here)(void);
    /* The lookups of the first are floats, and those of the second are Bfloat16. */
    Apply *apply_float32, *apply_int8;
    /* Each row of `out` gets the embedding of one of the `ids`. */
    void (*gather)(Matrix out, Embeddings, const int32_t *ids);
    /* Each row becomes the softmax of `scale` times itself. */
    void (*softmax)(Matrix, float scale);
    /* Element by element, where `out` may have a stride of 0 to gather all the rows. */
    void (*scale)(Matrix out, Matrix in);
    void (*maximum)(Matrix out, Matrix in);
    /* With each entry of `in` times `factors[0][row] * factors[1][column]`, `best[0]` gets the rows'
       maxima and `best[1]` the columns', none below 0. */
    void (*best_of)(Matrix best, Matrix in, Matrix factors);
    void (*transpose)(Matrix out, Matrix in);
    /* `totals` gets a row of sums for each ramp, and then one of bigrams: by the last ramp, how
       often a column's token is followed by the next column's. `blocks` gets each block's best
       cosines, none below 0. */
    void (*count)(Matrix totals, Matrix blocks, Cosines, const Ramp[RAMPS]);
    /* The first of the `size` blocks in a row that match best, under the columns' `weights`. */
    ptrdiff_t (*best_window)(Matrix blocks, Matrix weights, ptrdiff_t size);
} Kernels;

extern const Kernels vnni_kernels, avx512_kernels, avx2_kernels, dotprod_kernels, portable_kernels;

static inline ptrdiff_t lesser(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

static inline ptrdiff_t larger(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

static inline ptrdiff_t padded(ptrdiff_t columns) {
    return (columns + PADDING - 1) / PADDING * PADDING;
}

static inline float *row_of(Matrix matrix, ptrdiff_t row) {
    return matrix.data + row * matrix.stride;
}

static inline Matrix rows_of(Matrix matrix, ptrdiff_t first, ptrdiff_t count) {
    return (Matrix){row_of(matrix, first), count, matrix.columns, matrix.stride};
}

static inline Matrix columns_of(Matrix matrix, ptrdiff_t first, ptrdiff_t count) {
    return (Matrix){matrix.data + first, matrix.rows, count, matrix.stride};
}

static inline Matrix shaped(Matrix matrix, ptrdiff_t rows, ptrdiff_t columns) {
    return (Matrix){matrix.data, rows, columns, matrix.stride};
}

/* Unlike the kernels, these two keep to the columns given. */
static inline void copy(Matrix out, Matrix in) {
    for (ptrdiff_t row = 0; row < in.rows; row++)
        memcpy(row_of(out, row), row_of(in, row), (size_t)in.columns * sizeof(float));
}

static inline void clear(Matrix out) {
    for (ptrdiff_t row = 0; row < out.rows; row++)
        memset(row_of(out, row), 0, (size_t)out.columns * sizeof(float));
}

static inline void prefetch(const void *memory, ptrdiff_t bytes) {
    for (ptrdiff_t i = 0; i < bytes; i += CACHE_LINE) __builtin_prefetch((const char *)memory + i);
}

/* A matrix's first row, as often as any kernel asks. */
static inline Matrix repeated(Matrix matrix) {
    return (Matrix){matrix.data, matrix.rows, matrix.columns, 0};
}
