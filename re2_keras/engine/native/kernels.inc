/* The kernels, in the vector extensions of GCC and Clang. The file that includes this defines:
   TARGET, the functions' attributes; LANES, the floats in a vector; TILE_VECTORS, as many as leave
   a tile of TILE_ROWS in registers; and LOW_HALVES and HIGH_HALVES, the indices that zip the
   halves of two vectors. LESSER and GREATER may name instructions; given a NaN, each returns its
   second argument. `int8.inc` says what the integer products need. */

#include <math.h>
#include <stdint.h>

#include "kernels.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")

enum { TILE_ROWS = 6 };

typedef float Vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vector *at(Matrix matrix, ptrdiff_t row, ptrdiff_t column) {
    return (Vector *)(row_of(matrix, row) + column);
}

INLINE Vector all(float value) { return value - (Vector){0}; }

INLINE Vector choose(Mask mask, Vector yes, Vector no) {
    return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));
}

#ifndef LESSER
#define LESSER(a, b) choose((a) < (b), a, b)
#define GREATER(a, b) choose((a) > (b), a, b)
#endif

/* Where it can, this names the fused instruction. Left to choose, GCC 14 does not fuse in the
   smallest tile, so that a row's rounding would depend on the rows beside it. */
#ifndef MULTIPLY_ADD
#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
#endif

/* These take a few vectors in step: one alone would wait for each of its own results. */
enum { IN_STEP = 4 };
#define EACH UNROLLED for (int i = 0; i < count; i++)

/* 2 to the power of x, to 2e-7 of its value. Like all that follows it keeps a NaN, so that an
   overflow is reported and not scored. */
INLINE void power_of_two(Vector x[], int count) {
    const float rounder = 0x1.8p23f + 127; /* adding it leaves a float's exponent in the low bits */
    Vector whole[IN_STEP], sum[IN_STEP];
    EACH x[i] = GREATER(all(-125), LESSER(all(125), x[i]));
    EACH whole[i] = x[i] + rounder;
    EACH x[i] -= whole[i] - rounder;
    EACH sum[i] = 1.3264727e-3f * x[i] + 9.6715126e-3f;
    EACH sum[i] = sum[i] * x[i] + 5.5507337e-2f;
    EACH sum[i] = sum[i] * x[i] + 2.4022242e-1f;
    EACH sum[i] = sum[i] * x[i] + 6.9314698e-1f;
    EACH x[i] = (sum[i] * x[i] + 1.0f) * (Vector)((Bits)whole[i] << 23);
}

#define LOG2_E 1.44269504f

/* The tanh form, as x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 x^3)). */
INLINE void gelu(Vector x[], int count) {
    const float slope = -2 * 0.79788456f * LOG2_E;
    Vector odds[IN_STEP];
    EACH odds[i] = x[i] * (slope + slope * 0.044715f * x[i] * x[i]);
    power_of_two(odds, count);
    EACH x[i] /= 1.0f + odds[i];
}

typedef struct {
    Matrix out, start, left, right;
    Lookups lookups;
} Product;

/* `size` is that of the table's numbers. */
INLINE const void *looked_up(const Product *p, ptrdiff_t row, ptrdiff_t tap, ptrdiff_t column,
                             ptrdiff_t size) {
    ptrdiff_t place = p->lookups.first + tap * p->right.columns + column;
    return (const char *)p->lookups.rows[row + tap] + place * size;
}

/* `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers. */
INLINE void tile(const Product *p, ptrdiff_t row, ptrdiff_t column, int rows, int vectors) {
    Vector sums[TILE_ROWS][TILE_VECTORS];
    for (ptrdiff_t tap = 0; tap < p->lookups.taps; tap++)
        for (int r = 0; r < rows; r++)
            prefetch(looked_up(p, row + r, tap, column, sizeof(float)), vectors * sizeof(Vector));
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = at(p->start, row + r, column)[v];
    const float *left[TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) left[r] = row_of(p->left, row + r);
    for (ptrdiff_t k = 0; k < p->left.columns; k++) {
        Vector weights[TILE_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) weights[v] = at(p->right, k, column)[v];
        UNROLLED for (int r = 0; r < rows; r++) {
            Vector value = all(left[r][k]);
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[r][v] = MULTIPLY_ADD(value, weights[v], sums[r][v]);
        }
    }
    for (ptrdiff_t tap = 0; tap < p->lookups.taps; tap++)
        UNROLLED for (int r = 0; r < rows; r++) {
            const Vector *added = looked_up(p, row + r, tap, column, sizeof(float));
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += added[v];
        }
    UNROLLED for (int r = 0; r < rows; r++)
        UNROLLED for (int v = 0; v < vectors; v++) at(p->out, row + r, column)[v] = sums[r][v];
}

INLINE void panel(const Product *p, ptrdiff_t column, int vectors) {
    /* Tiles of even heights, since a last one of a single row would wait for its weights. */
    ptrdiff_t tiles = (p->left.rows + TILE_ROWS - 1) / TILE_ROWS;
    for (ptrdiff_t row = 0, rows; tiles; row += rows, tiles--) {
        switch (rows = (p->left.rows - row) / tiles) {
        case 1: tile(p, row, column, 1, vectors); break;
        case 2: tile(p, row, column, 2, vectors); break;
        case 3: tile(p, row, column, 3, vectors); break;
        case 4: tile(p, row, column, 4, vectors); break;
        case 5: tile(p, row, column, 5, vectors); break;
        default: tile(p, row, column, TILE_ROWS, vectors);
        }
    }
}

#define EACH_VECTOR(matrix)                                                                        \
    for (ptrdiff_t row = 0; row < (matrix).rows; row++)                                            \
        for (ptrdiff_t column = 0; column < (matrix).columns; column += LANES)

/* A single row needs this many sums at once, or each would wait for its own last result. */
enum { ROW_VECTORS = 64 / LANES < 8 ? 64 / LANES : 8 };

/* Does the first columns of a product of one row, and returns how many. */
INLINE ptrdiff_t wide_tiles(const Product *p) {
    ptrdiff_t column = 0;
    for (; column + ROW_VECTORS * LANES <= p->right.columns; column += ROW_VECTORS * LANES) {
        Vector sums[ROW_VECTORS];
        UNROLLED for (int v = 0; v < ROW_VECTORS; v++) sums[v] = at(p->start, 0, column)[v];
        for (ptrdiff_t k = 0; k < p->left.columns; k++)
            UNROLLED for (int v = 0; v < ROW_VECTORS; v++)
                sums[v] = MULTIPLY_ADD(all(p->left.data[k]), at(p->right, k, column)[v], sums[v]);
        UNROLLED for (int v = 0; v < ROW_VECTORS; v++) at(p->out, 0, column)[v] = sums[v];
    }
    return column;
}

static TARGET __attribute__((noinline)) void panels(Product product) {
    ptrdiff_t column = product.left.rows == 1 && !product.lookups.taps ? wide_tiles(&product) : 0;
    for (; column < product.right.columns; column += TILE_VECTORS * LANES) {
        ptrdiff_t vectors = (product.right.columns - column + LANES - 1) / LANES;
        if (vectors >= TILE_VECTORS) panel(&product, column, TILE_VECTORS);
        else if (vectors == 1) panel(&product, column, 1);
        else if (vectors == 2) panel(&product, column, 2);
        else panel(&product, column, TILE_VECTORS - 1);
    }
}

static TARGET void activate(Matrix out, Activation activation) {
    if (activation == RELU)
        EACH_VECTOR(out) *at(out, row, column) = GREATER(all(0), *at(out, row, column));
    for (ptrdiff_t row = 0; activation == GELU && row < out.rows; row++) {
        ptrdiff_t column = 0;
        for (; column + IN_STEP * LANES <= out.columns; column += IN_STEP * LANES)
            gelu(at(out, row, column), IN_STEP);
        for (; column < out.columns; column += LANES) gelu(at(out, row, column), 1);
    }
}

static void apply_float32(Matrix out, Matrix start, Lookups lookups, Matrix left, Matrix weights,
                          Activation activation) {
    panels((Product){out, start, left, weights, lookups});
    activate(shaped(out, left.rows, weights.columns), activation);
}

static TARGET void gather(Matrix out, Embeddings table, const int32_t *ids) {
    ptrdiff_t bytes = table.columns * (table.scales ? 1 : (ptrdiff_t)sizeof(float));
    const char *values = table.values;
    for (ptrdiff_t row = 0; row < out.rows; row++) prefetch(values + ids[row] * bytes, bytes);
    for (ptrdiff_t row = 0; row < out.rows; row++) {
        const int8_t *restrict steps = (const int8_t *)values + ids[row] * bytes;
        float *restrict embedding = row_of(out, row);
        if (!table.scales) {
            memcpy(embedding, steps, (size_t)bytes);
            continue;
        }
        float step = table.scales[ids[row]];
        for (ptrdiff_t i = 0; i < bytes; i++) embedding[i] = steps[i] * step;
    }
}

INLINE Vector larger_or_nan(Vector a, Vector b) { return choose((a > b) | (a != a), a, b); }

INLINE Vector zip_low(Vector a, Vector b) { return __builtin_shufflevector(a, b, LOW_HALVES); }

INLINE Vector zip_high(Vector a, Vector b) { return __builtin_shufflevector(a, b, HIGH_HALVES); }

INLINE Vector largest(Vector values) {
    UNROLLED for (int half = LANES; half > 1; half /= 2)
        values = GREATER(zip_low(values, values), zip_high(values, values));
    return values;
}

INLINE Vector total(Vector values) {
    UNROLLED for (int half = LANES; half > 1; half /= 2)
        values = zip_low(values, values) + zip_high(values, values);
    return values;
}

INLINE Mask first_lanes(ptrdiff_t count) {
    Mask lanes = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) lanes[lane] = lane;
    return lanes < (int32_t)count;
}

static TARGET void best_of(Matrix best, Matrix in, Matrix factors) {
    for (ptrdiff_t column = 0; column < in.columns; column += LANES) *at(best, 1, column) = all(0);
    for (ptrdiff_t row = 0; row < in.rows; row++) {
        Vector top = all(0);
        for (ptrdiff_t column = 0; column < in.columns; column += LANES) {
            Vector values = *at(in, row, column) * factors.data[row] * *at(factors, 1, column);
            top = GREATER(top, choose(first_lanes(in.columns - column), values, all(0)));
            *at(best, 1, column) = GREATER(*at(best, 1, column), values);
        }
        best.data[row] = largest(top)[0];
    }
}

static TARGET void softmax(Matrix scores, float scale) {
    for (ptrdiff_t row = 0; row < scores.rows; row++) {
        Vector *values = at(scores, row, 0), top = all(-INFINITY), sum = all(0);
        int count = (int)scores.columns;
        for (int v = 0; v * LANES < count; v++) {
            values[v] = choose(first_lanes(count - v * LANES), values[v] * scale, all(-INFINITY));
            top = GREATER(top, values[v]);
        }
        top = largest(top);
        for (int v = 0; v * LANES < count; v++) {
            values[v] = (values[v] - top) * LOG2_E;
            power_of_two(values + v, 1);
            sum += values[v];
        }
        sum = total(sum);
        for (int v = 0; v * LANES < count; v++) values[v] /= sum;
    }
}

static TARGET void scale(Matrix out, Matrix in) {
    EACH_VECTOR(in) *at(out, row, column) *= *at(in, row, column);
}

static TARGET void maximum(Matrix out, Matrix in) {
    EACH_VECTOR(in) *at(out, row, column) =
        larger_or_nan(*at(out, row, column), *at(in, row, column));
}

/* A square of LANES at a time, which log2(LANES) rounds of zipping turn over. */
static TARGET void transpose(Matrix out, Matrix in) {
    for (ptrdiff_t row = 0; row < in.rows; row += LANES)
        for (ptrdiff_t column = 0; column < in.columns; column += LANES) {
            Vector square[LANES], zipped[LANES];
            UNROLLED for (int i = 0; i < LANES; i++)
                square[i] = row + i < in.rows ? *at(in, row + i, column) : all(0);
            UNROLLED for (int half = LANES; half > 1; half /= 2) {
                UNROLLED for (int i = 0; i < LANES / 2; i++) {
                    zipped[2 * i] = zip_low(square[i], square[i + LANES / 2]);
                    zipped[2 * i + 1] = zip_high(square[i], square[i + LANES / 2]);
                }
                UNROLLED for (int i = 0; i < LANES; i++) square[i] = zipped[i];
            }
            UNROLLED for (int i = 0; i < LANES; i++)
                if (column + i < in.columns) *at(out, column + i, row) = square[i];
        }
}

INLINE Vector on_ramp(Vector cosines, Ramp ramp) {
    return LESSER(all(1), GREATER(all(0), cosines * ramp.slope - ramp.start * ramp.slope));
}

/* Sums start afresh after this many tokens, so that rounding does not build up in a long text. */
enum { SUMMED_TOGETHER = 16 * STRIDE };

static TARGET void count(Matrix totals, Matrix blocks, Cosines cosines, const Ramp ramps[RAMPS]) {
    for (ptrdiff_t column = 0; column < blocks.columns; column += LANES) {
        const Vector own_norms = *(const Vector *)(cosines.inverse_norms + column);
        const Vector next_norms = *(const Vector *)(cosines.inverse_norms + column + 1);
        Vector was_same = all(0);
        for (int row = 0; row <= RAMPS; row++) *at(totals, row, column) = all(0);
        for (ptrdiff_t i = 0; i < cosines.length;) {
            Vector sums[RAMPS + 1] = {0};
            for (ptrdiff_t last = lesser(i + SUMMED_TOGETHER, cosines.length); i < last;) {
                Vector top = all(0), *block = at(blocks, i / STRIDE, column);
                for (ptrdiff_t end = lesser(i + STRIDE, last); i < end; i++) {
                    PassageToken token = cosines.tokens[i];
                    Vector own = *at(cosines.products, token.row, column) * own_norms;
                    Vector next = *at(cosines.products, token.row, column + 1) * next_norms;
                    own *= token.inverse_norm, next *= token.inverse_norm;
                    top = GREATER(top, own);
                    UNROLLED for (int r = 0; r < RAMPS; r++) sums[r] += on_ramp(own, ramps[r]);
                    sums[RAMPS] += LESSER(was_same, on_ramp(next, ramps[RAMPS - 1]));
                    was_same = on_ramp(own, ramps[RAMPS - 1]);
                }
                *block = top;
            }
            UNROLLED for (int row = 0; row <= RAMPS; row++) *at(totals, row, column) += sums[row];
        }
    }
}

INLINE Vector level_of(Vector cosines) {
    const float rounder = 0x1.8p23f;
    return cosines * cosines * (float)COSINE_LEVELS + rounder - rounder;
}

/* The scores are whole numbers, so the order of the additions cannot change the choice. */
static TARGET ptrdiff_t best_window(Matrix blocks, Matrix weights, ptrdiff_t size) {
    ptrdiff_t best = 0;
    float best_score = -INFINITY;
    for (ptrdiff_t first = 0; first + size <= blocks.rows; first++) {
        Vector scores = all(0);
        for (ptrdiff_t column = 0; column < blocks.columns; column += LANES) {
            Vector half = all(0), whole = all(0);
            for (ptrdiff_t i = 0; i < size / 2; i++) {
                half = GREATER(half, *at(blocks, first + i, column));
                whole = GREATER(whole, *at(blocks, first + size / 2 + i, column));
            }
            whole = GREATER(whole, half);
            scores += *at(weights, 0, column) * (4 * level_of(whole) + level_of(half));
        }
        float score = total(scores)[0];
        if (score > best_score) best_score = score, best = first;
    }
    return best;
}

#include "int8.inc"

#define KERNELS(name)                                                                              \
    {name,    runs_here, apply_float32, apply_int8, gather,     softmax, scale,                    \
     maximum, best_of,   transpose,     count,      best_window}
