/* Products in whole numbers, as part of `kernels.inc`. Each row of inputs is rounded to 7 bits on a
   scale of its own, so a pair's answer still does not depend on its batch. 7 bits can be read as
   signed or unsigned, so every instruction set gets the same sums.

   The including file defines INT8_ROWS and INT8_VECTORS, a tile that fits the registers, and at
   most one of these, whose arguments are vectors of `Mask`'s size:
   - DOT(sums, inputs, weights) adds the products of four bytes to each 32-bit lane.
   - PAIRS(inputs, weights) sums those of two bytes in each 16-bit lane. WIDENED(pairs) then sums
     two such lanes. The weights are scaled so that STEPS_TOGETHER of those fit in 16 bits.
   LOW_BYTES(bits) may name a quick way to the low byte of each lane. */

enum { STEPS_TOGETHER = PADDING / INPUTS_A_STEP, INPUT_LEVELS = 126 };
enum { ROUNDED_BYTES = 2 * MOST_INT8_INPUTS, ROUNDED_ROWS = 48 };

typedef int16_t Pairs __attribute__((vector_size(4 * LANES)));
typedef uint16_t UnsignedPairs __attribute__((vector_size(4 * LANES)));
typedef uint8_t Bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
typedef Bfloat16 Halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

#if !defined DOT && !defined PAIRS
#define EVEN_BYTES(lanes) ((Pairs)((UnsignedPairs)(lanes) << 8) >> 8)
#define ODD_BYTES(lanes) ((Pairs)(lanes) >> 8)
#define PAIRS(a, b) (EVEN_BYTES(a) * EVEN_BYTES(b) + ODD_BYTES(a) * ODD_BYTES(b))
#define WIDENED(pairs) (((Mask)((Bits)(pairs) << 16) >> 16) + ((Mask)(pairs) >> 16))
#endif
#ifndef LOW_BYTES
#define LOW_BYTES(bits) __builtin_convertvector(bits, Bytes)
#endif
#ifndef FROM_HALVES
#define FROM_HALVES(halves) __builtin_convertvector(halves, Bits)
#endif

/* A row's inputs are `step * (bytes - zero)`. */
typedef struct {
    const uint8_t *bytes;
    float step, zero;
} Rounded;

/* Zero stays exact, since many inputs are close to it. A NaN or an infinity spoils the `step`. */
INLINE Rounded rounded(uint8_t *bytes, const float *inputs, ptrdiff_t count) {
    const float rounder = 0x1.8p23f; /* adding it leaves a whole number in the low bits */
    Vector highest = all(0x1p-100f), lowest = all(0), sum = all(0);
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        Vector a = *(const Vector *)(inputs + i), b = *(const Vector *)(inputs + i + LANES);
        highest = GREATER(highest, GREATER(a, b)), lowest = LESSER(lowest, LESSER(a, b));
        sum += a + b;
    }
    for (; i < count; i += LANES) {
        Vector a = choose(first_lanes(count - i), *(const Vector *)(inputs + i), all(0));
        highest = GREATER(highest, a), lowest = LESSER(lowest, a), sum += a;
    }
    float below = largest(-lowest)[0], range = largest(highest)[0] + below;
    /* The quarter keeps the lowest input from rounding to -1. */
    float factor = INPUT_LEVELS / range, shifted_zero = below * factor + 0.25f + rounder;
    for (i = 0; i < padded(count); i += LANES) {
        Bits bits = (Bits)(*(const Vector *)(inputs + i) * factor + shifted_zero);
        *(Bytes *)(bytes + i) = LOW_BYTES(bits);
    }
    return (Rounded){bytes, range * (1.0f / INPUT_LEVELS) + 0 * total(sum)[0],
                     shifted_zero - rounder};
}

INLINE Mask with_products(Mask sums, const Mask inputs[STEPS_TOGETHER], Matrix weights,
                          ptrdiff_t step, ptrdiff_t column) {
#ifdef DOT
    UNROLLED for (int i = 0; i < STEPS_TOGETHER; i++)
        sums = (Mask)DOT(sums, inputs[i], (Mask)*at(weights, step + i, column));
    return sums;
#else
    Pairs pairs = {0};
    UNROLLED for (int i = 0; i < STEPS_TOGETHER; i++)
        pairs += (Pairs)PAIRS(inputs[i], (Mask)*at(weights, step + i, column));
    return sums + (Mask)WIDENED(pairs);
#endif
}

INLINE void int8_tile(const Product *p, const Rounded left[], ptrdiff_t row, ptrdiff_t column,
                      int rows, int vectors) {
    Mask sums[INT8_ROWS][INT8_VECTORS] = {0};
    Matrix weights = columns_of(p->right, column, 0);
    for (ptrdiff_t step = 0; step * INPUTS_A_STEP < p->left.columns; step += STEPS_TOGETHER)
        UNROLLED for (int r = 0; r < rows; r++) {
            Mask inputs[STEPS_TOGETHER];
            UNROLLED for (int i = 0; i < STEPS_TOGETHER; i++) {
                int32_t four;
                memcpy(&four, left[row + r].bytes + (step + i) * INPUTS_A_STEP, sizeof four);
                inputs[i] = four + (Mask){0};
            }
            UNROLLED for (int v = 0; v < vectors; v++)
                sums[r][v] = with_products(sums[r][v], inputs, weights, FIRST_STEP + step, v * LANES);
        }
    UNROLLED for (int r = 0; r < rows; r++) {
        Vector values[INT8_VECTORS];
        float size = left[row + r].step, zero = left[row + r].zero;
        UNROLLED for (int v = 0; v < vectors; v++) {
            Vector steps = __builtin_convertvector(sums[r][v], Vector);
            steps -= zero * at(weights, SUMS, 0)[v];
            values[v] = steps * size * at(weights, SCALES, 0)[v];
        }
        for (ptrdiff_t tap = 0; tap < p->lookups.taps; tap++) {
            const Halves *added = looked_up(p, row + r, tap, column, sizeof(Bfloat16));
            UNROLLED for (int v = 0; v < vectors; v++)
                values[v] += (Vector)((Bits)FROM_HALVES(added[v]) << 16);
        }
        const Vector *start = at(p->start, row + r, column);
        Vector *out = at(p->out, row + r, column);
        UNROLLED for (int v = 0; v < vectors; v++) out[v] = values[v] + start[v];
    }
}

INLINE void int8_panel(const Product *p, const Rounded left[], ptrdiff_t column, int vectors) {
    ptrdiff_t row = 0;
    for (; row + INT8_ROWS <= p->left.rows; row += INT8_ROWS)
        int8_tile(p, left, row, column, INT8_ROWS, vectors);
    for (; INT8_ROWS > 1 && row < p->left.rows; row++) int8_tile(p, left, row, column, 1, vectors);
}

static TARGET __attribute__((noinline)) void int8_panels(Product product) {
    uint8_t bytes[ROUNDED_BYTES];
    Rounded left[ROUNDED_ROWS];
    ptrdiff_t count = product.left.columns, column = 0;
    for (ptrdiff_t row = 0; row < product.left.rows; row++)
        left[row] = rounded(bytes + row * padded(count), row_of(product.left, row), count);
    for (; column + INT8_VECTORS * LANES <= product.right.columns; column += INT8_VECTORS * LANES)
        int8_panel(&product, left, column, INT8_VECTORS);
    for (; column < product.right.columns; column += PADDING)
        int8_panel(&product, left, column, PADDING / LANES);
}

static void apply_int8(Matrix out, Matrix start, Lookups lookups, Matrix left, Matrix weights,
                       Activation activation) {
    ptrdiff_t most = lesser(ROUNDED_ROWS, ROUNDED_BYTES / larger(padded(left.columns), 1));
    for (ptrdiff_t first = 0; first < left.rows; first += most) {
        ptrdiff_t rows = lesser(most, left.rows - first);
        Lookups own = {lookups.taps ? lookups.rows + first : NULL, lookups.first, lookups.taps};
        int8_panels((Product){rows_of(out, first, rows), rows_of(start, first, rows),
                              rows_of(left, first, rows), weights, own});
    }
    activate(shaped(out, left.rows, weights.columns), activation);
}
