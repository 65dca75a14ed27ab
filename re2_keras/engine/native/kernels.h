/* The arithmetic, once for each instruction set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The floats in the widest vector. */
enum { PADDING = 16 };

/* A view. Kernels may read and write each row up to its next multiple of PADDING columns. */
typedef struct {
    float *data;
    ptrdiff_t rows, columns, stride;
} Matrix;

typedef enum { LINEAR, RELU, GELU } Activation;

/* Rows of a table to add to a product. Row r gets `taps` parts, each as wide as the product: part
   t is in `rows[r + t]`, t such widths after the column `first`. */
typedef struct {
    const float *const *rows;
    ptrdiff_t first, taps;
} Lookups;

typedef struct {
    const char *name;
    bool (*runs_here)(void);
    /* out = activation(start + left x right), where `start` may be `out` or have a stride of 0.
       A row's result does not depend on the other rows, so neither does a pair's on its batch. */
    void (*multiply)(Matrix out, Matrix start, Matrix left, Matrix right, Activation);
    /* The same with `lookups`, which are fetched from memory while it multiplies. */
    void (*multiply_onto)(Matrix out, Matrix start, Lookups, Matrix left, Matrix right, Activation);
    /* Each row becomes the softmax of `scale` times itself. */
    void (*softmax)(Matrix, float scale);
    /* Element by element, where `out` may have a stride of 0 to gather all the rows. */
    void (*scale)(Matrix out, Matrix in);
    void (*maximum)(Matrix out, Matrix in);
    /* With each entry of `in` times `factors[0][row] * factors[1][column]`, `best[0]` gets the rows'
       maxima and `best[1]` the columns', none below 0. */
    void (*best_of)(Matrix best, Matrix in, Matrix factors);
    void (*transpose)(Matrix out, Matrix in);
} Kernels;

extern const Kernels avx512_kernels, avx2_kernels, portable_kernels;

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

static inline void prefetch(const float *values, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += PADDING) __builtin_prefetch(values + i);
}

/* A matrix's first row, as often as any kernel asks. */
static inline Matrix repeated(Matrix matrix) {
    return (Matrix){matrix.data, matrix.rows, matrix.columns, 0};
}
