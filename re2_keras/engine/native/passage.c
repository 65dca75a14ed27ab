#include "passage.h"

#include <stdlib.h>

/* The soft counts, and last the count of the token itself. */
static const Ramp RAMPS_OF_COUNTS[RAMPS] = {
    {0.35f, 1 / 0.15}, {0.5f, 1 / 0.15}, {0.65f, 1 / 0.15}, {0.8f, 1 / 0.15}, {0.99f, 1 / 0.005}};
/* A query token's columns, after those counts. */
enum { AFTER_SAME = RAMPS, BEFORE_SAME, BEST, BEST_IN_OPENING, BEST_IN_WINDOW };
enum { IS_SENTENCE = BEST_IN_WINDOW + 1, LENGTH, RARITY };
_Static_assert(RARITY + 1 == COUNTS, "each column is filled by `fill_counts`");

enum { MET_TOGETHER = 12, OPENING_BLOCKS = 2, LONGEST_SENTENCE = 88, NEAR = 3 };
static const float RARITY_LEVELS = 10, GATE_EPSILON = 1e-6f;

void read_query(const Network *net, Workspace *space, Reader *reader) {
    const Text *query = space->texts;
    const CountLayers *layers = &net->count;
    CountSpace *own = &space->count;
    ptrdiff_t length = query->length;
    for (ptrdiff_t row = 0; row < reader->products.rows; row++)
        reader->places[reader->met[row]] = 0;
    reader->products = (Matrix){reader->products.data, 0, length, padded(length)};

    Matrix embedded = shaped(query->first.tokens, length, net->embedding_dim);
    net->kernels->transpose(own->query, embedded);
    clear(own->inverse_norms);
    clear(own->levels);
    Matrix token = shaped(own->hidden[0], length, 1 + MEANING_UNITS);
    Matrix hidden = shaped(own->hidden[1], length, 2 * MEANING_UNITS);
    dense(hidden, embedded, layers->meaning, LINEAR);
    copy(columns_of(token, 1, 0), shaped(hidden, length, MEANING_UNITS));
    for (ptrdiff_t i = 0; i < length; i++) {
        float rarity = layers->rarity.data[query->ids[i]];
        own->inverse_norms.data[i] = net->inverse_norms[query->ids[i]];
        own->levels.data[i] = nearbyintf(rarity * RARITY_LEVELS);
        row_of(token, i)[0] = row_of(own->counts, i)[RARITY] = 2 * rarity - 1;
    }
    dense(hidden, token, layers->gate1, GELU);
    dense(token, hidden, layers->gate2, LINEAR);
    float *shares = own->shares.data, total = 0;
    for (ptrdiff_t i = 0; i < length; i++) total += shares[i] = softplus(*row_of(token, i));
    for (ptrdiff_t i = 0; i < length; i++) shares[i] /= total + GATE_EPSILON;
    reader->total_gate = total;
}

/* Returns memory of at least `needed` bytes, with the same content. If there is none, `memory`
   stays as it was, and `lacks_memory` is set. */
static void *grown(void *memory, size_t *bytes, ptrdiff_t needed, bool *lacks_memory) {
    if (memory && (size_t)needed <= *bytes) return memory;
    size_t size = (2 * (size_t)needed / CACHE_LINE + 1) * CACHE_LINE;
    void *moved = aligned_alloc(CACHE_LINE, size);
    if (!moved) return *lacks_memory = true, memory;
    if (memory) memcpy(moved, memory, *bytes);
    free(memory);
    *bytes = size;
    return moved;
}

static ptrdiff_t blocks_in(ptrdiff_t tokens) { return (tokens + STRIDE - 1) / STRIDE; }

static bool reserve(const Network *net, Reader *reader, ptrdiff_t length) {
    /* One more, since both the kernel and `meet` go a little past the last. */
    ptrdiff_t ids = lesser(reader->products.rows + length, net->embeddings.rows) + 1;
    ptrdiff_t row = reader->products.stride * (ptrdiff_t)sizeof(float);
    if (!reader->places) reader->places = calloc((size_t)net->embeddings.rows, sizeof(int32_t));
    bool fails = !reader->places;
    reader->products.data =
        grown(reader->products.data, &reader->product_bytes, ids * row, &fails);
    reader->met = grown(reader->met, &reader->met_bytes, ids * (ptrdiff_t)sizeof(int32_t), &fails);
    reader->tokens = grown(reader->tokens, &reader->token_bytes,
                           length * (ptrdiff_t)sizeof(PassageToken), &fails);
    reader->blocks =
        grown(reader->blocks, &reader->block_bytes, blocks_in(length + net->window) * row, &fails);
    return !fails;
}

/* Points each token at its row of `products`, and computes the rows of new ids. */
static void meet(const Network *net, Workspace *space, Reader *reader, const int32_t *ids,
                 ptrdiff_t length) {
    ptrdiff_t done = reader->products.rows, rows = done;
    for (ptrdiff_t i = 0; i < length; i++) {
        int32_t id = ids[i];
        /* Without a branch, which could not be predicted. */
        int32_t place = reader->places[id], is_new = !place;
        reader->met[rows] = id;
        rows += is_new;
        reader->places[id] = place |= -is_new & (int32_t)rows;
        reader->tokens[i] = (PassageToken){place - 1, net->inverse_norms[id]};
    }
    reader->products.rows = rows;
    Matrix query = shaped(space->count.query, net->embedding_dim, reader->products.columns);
    for (ptrdiff_t count; done < rows; done += count) {
        count = lesser(MET_TOGETHER, rows - done);
        Matrix embedded = shaped(space->aligned, count, net->embedding_dim);
        net->kernels->gather(embedded, net->embeddings, reader->met + done);
        multiply(net, rows_of(reader->products, done, count), space->zeros, embedded, query, LINEAR);
    }
}

static void fill_best(const Network *net, Workspace *space, ptrdiff_t column, Matrix blocks) {
    Matrix best = shaped(space->count.best, 1, blocks.columns);
    clear(shaped(best, 1, padded(best.columns)));
    net->kernels->maximum(repeated(best), blocks);
    for (ptrdiff_t i = 0; i < best.columns; i++)
        row_of(space->count.counts, i)[column] = best.data[i];
}

static float length_figure(ptrdiff_t length) { return (log1pf((float)length) - 4) / 2; }

static float sentence_figure(const Network *net, const int32_t *ids, ptrdiff_t length) {
    if (length >= LONGEST_SENTENCE) return 0;
    float by_stops = 1.5f;
    for (ptrdiff_t i = 0, last = -NEAR - 1; i + NEAR < length; i++) {
        if (!net->count.is_stop.data[ids[i]]) continue;
        if (i - last > NEAR) by_stops -= 0.75f;
        last = i;
    }
    return fmaxf(0, fminf(1, fminf(by_stops, (float)(LONGEST_SENTENCE - length) / 32)));
}

static void fill_counts(const Network *net, Workspace *space, Matrix blocks, ptrdiff_t first_block,
                        ptrdiff_t length, float is_sentence) {
    Matrix totals = space->count.totals;
    const float *bigrams = row_of(totals, RAMPS), figure = length_figure(length);
    for (ptrdiff_t i = 0; i < blocks.columns; i++) {
        float *counts = row_of(space->count.counts, i);
        for (ptrdiff_t ramp = 0; ramp < RAMPS; ramp++)
            counts[ramp] = log1pf(row_of(totals, ramp)[i]);
        counts[AFTER_SAME] = i ? log1pf(bigrams[i - 1]) : 0;
        counts[BEFORE_SAME] = i + 1 < blocks.columns ? log1pf(bigrams[i]) : 0;
        counts[IS_SENTENCE] = is_sentence;
        counts[LENGTH] = figure;
    }
    fill_best(net, space, BEST, blocks);
    fill_best(net, space, BEST_IN_OPENING, rows_of(blocks, 0, OPENING_BLOCKS));
    fill_best(net, space, BEST_IN_WINDOW, rows_of(blocks, first_block, net->window / STRIDE));
}

static void summarize(const Network *net, Workspace *space, const Reader *reader, ptrdiff_t length,
                      float is_sentence, ptrdiff_t pair) {
    const CountLayers *layers = &net->count;
    CountSpace *own = &space->count;
    ptrdiff_t tokens = space->texts->length;
    Matrix first = shaped(own->hidden[0], tokens, COUNT_UNITS);
    Matrix second = shaped(own->hidden[1], tokens, COUNT_UNITS);
    dense(first, rows_of(own->counts, 0, tokens), layers->token1, GELU);
    dense(second, first, layers->token2, GELU);

    Matrix mean = shaped(own->hidden[0], 1, COUNT_UNITS);
    Matrix summary = rows_of(space->summaries, pair, 1);
    multiply(net, mean, space->zeros, shaped(own->shares, 1, tokens), second, LINEAR);
    copy(summary, mean);
    mean.data[COUNT_UNITS] = length_figure(length);
    mean.data[COUNT_UNITS + 1] = log1pf(reader->total_gate) - 2;
    dense(columns_of(summary, COUNT_UNITS, COUNT_UNITS), shaped(mean, 1, COUNT_UNITS + 2),
          layers->whole, GELU);

    float lengths[] = {length_figure(length), is_sentence};
    dense(second, (Matrix){lengths, 1, 2, 0}, layers->trust, LINEAR);
    space->trusts[pair] = 1 / (1 + expf(-*second.data));
}

/* The soft match needs what the counts have already multiplied. */
static void keep_products(const Network *net, Workspace *space, const Reader *reader,
                          const PassageToken *window, ptrdiff_t length) {
    Matrix gathered = shaped(space->count.of_window, length, reader->products.columns);
    for (ptrdiff_t i = 0; i < length; i++)
        copy(rows_of(gathered, i, 1), rows_of(reader->products, window[i].row, 1));
    net->kernels->transpose(space->products, gathered);
}

ptrdiff_t read_passage(const Network *net, Workspace *space, Reader *reader, const int32_t *ids,
                       ptrdiff_t length, ptrdiff_t pair) {
    if (!reserve(net, reader, length)) return -1;
    meet(net, space, reader, ids, length);

    /* A passage shorter than the window is filled up with empty blocks. */
    ptrdiff_t size = net->window / STRIDE, filled = blocks_in(length);
    Matrix blocks = reader->products;
    blocks.data = reader->blocks, blocks.rows = larger(filled, size);
    clear(columns_of(rows_of(blocks, filled, blocks.rows - filled), 0, blocks.stride));
    Cosines cosines = {reader->products, space->count.inverse_norms.data, reader->tokens, length};
    net->kernels->count(space->count.totals, blocks, cosines, RAMPS_OF_COUNTS);
    ptrdiff_t first_block = net->kernels->best_window(blocks, space->count.levels, size);

    float is_sentence = sentence_figure(net, ids, length);
    fill_counts(net, space, blocks, first_block, length, is_sentence);
    summarize(net, space, reader, length, is_sentence, pair);
    bool is_whole = is_sentence > 0.5f && length <= 2 * net->window;
    ptrdiff_t start = is_whole ? 0 : first_block * STRIDE;
    ptrdiff_t count = reader->aligned = is_whole ? length : lesser(net->window, length - start);
    if (net->soft_match) keep_products(net, space, reader, reader->tokens + start, count);
    return start;
}

void reader_free(Reader *reader) {
    free(reader->products.data);
    free(reader->places);
    free(reader->met);
    free(reader->tokens);
    free(reader->blocks);
}
