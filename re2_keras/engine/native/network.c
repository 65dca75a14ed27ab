#include "network.h"

#include <stdlib.h>

static const float SQRT_HALF = 0.70710678f, SOFT_MATCH_GAIN = 2;
static const float POOLING_EPSILON = 1e-6f, LEAST_NORM = 1e-7f, NORM_EPSILON = 1e-12f;

static Matrix one_row(const float *values, ptrdiff_t columns) {
    return (Matrix){(float *)values, 1, columns, 0};
}

static Encoding encoding_in(const Network *net, const Block *block, const Text *text) {
    Encoding own = block == net->blocks ? text->first : text->later;
    return (Encoding){shaped(own.tokens, text->length, block->width),
                      shaped(own.maps, text->length, net->maps_width)};
}

/* Each token beside its neighbours, which a convolution reads as overlapping rows. */
static Matrix windows(const Network *net, Workspace *space, Matrix in) {
    ptrdiff_t size = net->kernel_size, before = (size - 1) / 2;
    Matrix line = {space->window.data, in.rows + size - 1, in.columns, in.columns};
    clear(rows_of(line, 0, before));
    copy(rows_of(line, before, in.rows), in);
    clear(rows_of(line, before + in.rows, size - 1 - before));
    return shaped(line, in.rows, size * in.columns);
}

/* From a block's input to its context. Leaves the tokens' `table_rows`, for `map`. */
static void encode_block(const Network *net, Workspace *space, Block *block, Text *text) {
    Encoding own = encoding_in(net, block, text);
    ptrdiff_t taps = net->kernel_size, length = text->length;
    const void **window_rows = space->table_rows, **rows = window_rows + (taps - 1) / 2;
    for (ptrdiff_t i = 0; i < taps; i++)
        window_rows[i] = rows[length + i] = space->zeros.data; /* beyond the text's ends */
    table_look_up(&block->table, text->ids, columns_of(own.tokens, 0, block->embedded),
                  space->aligned, space->new_rows, rows);

    Matrix conv = shaped(space->conv, length, net->hidden_size);
    Matrix rest = columns_of(own.tokens, block->embedded, block->rest);
    net->apply(conv, space->zeros, (Lookups){window_rows, 0, taps}, windows(net, space, rest),
               block->first_conv, net->activation);
    for (ptrdiff_t layer = 0; layer < net->encoder_layers - 1; layer++)
        dense(conv, windows(net, space, conv), block->convs[layer], net->activation);
    copy(columns_of(rest, block->rest, net->hidden_size), conv);
}

/* What a token's maps read between its embedding and its late matches. */
static Matrix mapped_columns(const Block *block, Matrix tokens) {
    return columns_of(tokens, block->embedded, block->width - block->embedded - block->late);
}

/* Fills the maps from `first` up to `end`, of the text that was encoded last, but for the late
   matches' part. With `only_embedded`, they get the embedding's part alone. */
static void map(const Network *net, Workspace *space, const Block *block, Text *text,
                ptrdiff_t first, ptrdiff_t end, bool only_embedded) {
    Encoding own = encoding_in(net, block, text);
    ptrdiff_t taps = net->kernel_size, in_table = taps * padded(net->hidden_size) + first;
    Lookups lookups = {space->table_rows + (taps - 1) / 2, in_table, 1};
    Matrix inputs = mapped_columns(block, own.tokens);
    if (only_embedded) inputs.columns = 0;
    if (first == end) return;
    net->apply(columns_of(own.maps, first, end - first), space->zeros, lookups, inputs,
               columns_of(block->maps, first, end - first), LINEAR);
}

/* out = start + what the late matches of `tokens` add to the maps from `first` up to `end`. */
static void map_late(const Network *net, const Block *block, Matrix out, Matrix start,
                     Matrix tokens, ptrdiff_t first, ptrdiff_t end) {
    multiply(net, out, start, columns_of(tokens, block->width - block->late, block->late),
             columns_of(block->late_maps, first, end - first), LINEAR);
}

static bool is_window(const Network *net, const Workspace *space, const Text *text) {
    return net->window && text == space->texts + 1;
}

/* The context, and the maps that do not wait for the matches. Those of a window all wait, since no
   later pair could use them. */
static void encode_and_map(const Network *net, Workspace *space, Block *block, Text *text,
                           bool only_gates) {
    encode_block(net, space, block, text);
    ptrdiff_t gates = net->vector_size && block == net->blocks ? 2 : 0;
    map(net, space, block, text, only_gates ? net->gate_maps : 0, net->gate_maps + gates, false);
}

/* Fills a row of `weights` with some tokens' shares under a gate, and returns the gates' sum. */
static float weigh(const Network *net, Text *text, ptrdiff_t gate, ptrdiff_t first,
                   ptrdiff_t count) {
    float *weights = row_of(text->weights, gate), sum = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        sum += weights[i] = softplus(row_of(text->first.maps, first + i)[net->gate_maps + gate]);
    for (ptrdiff_t i = 0; i < count; i++) weights[i] /= sum + POOLING_EPSILON;
    return sum;
}

/* Fills `mean` from some tokens, and returns their gates' sum. */
static float take_mean(const Network *net, Workspace *space, Text *text, ptrdiff_t first,
                       ptrdiff_t count) {
    float sum = weigh(net, text, 0, first, count);
    Matrix tokens = shaped(rows_of(text->first.tokens, first, count), count, text->mean.columns);
    multiply(net, text->mean, space->zeros, shaped(text->weights, 1, count), tokens, LINEAR);
    return sum;
}

static void embed(const Network *net, Text *text, const int32_t *ids, ptrdiff_t length) {
    text->ids = ids, text->length = length;
    for (ptrdiff_t i = 0; i < length; i++) {
        __builtin_prefetch(net->blocks->table.places + ids[i]);
        if (net->inverse_norms) __builtin_prefetch(net->inverse_norms + ids[i]);
    }
    net->kernels->gather(rows_of(text->first.tokens, 0, length), net->embeddings, ids);
}

void encode(const Network *net, Workspace *space, Text *text, const int32_t *ids,
            ptrdiff_t length) {
    embed(net, text, ids, length);
    /* An encoder that reads the matches has to wait for the other text. */
    if (!net->blocks->rest)
        encode_and_map(net, space, net->blocks, text, is_window(net, space, text));
    if (!net->vector_size) return;
    take_mean(net, space, text, 0, length);
    if (net->matches) weigh(net, text, 1, 0, length);
}

bool average(const Network *net, Workspace *space, const int32_t *ids, ptrdiff_t length,
             ptrdiff_t row) {
    /* A piece is encoded with as many neighbours as the convolutions can see. */
    ptrdiff_t reach = net->encoder_layers * (net->kernel_size / 2);
    if (!workspace_reserve(space, net, lesser(length, PIECE_LENGTH + 2 * reach))) return false;
    Text *text = space->texts;
    Matrix mean = rows_of(space->means, row, 1);
    clear(mean);
    float total = POOLING_EPSILON;
    for (ptrdiff_t first = 0; first < length; first += PIECE_LENGTH) {
        ptrdiff_t count = lesser(PIECE_LENGTH, length - first), before = lesser(reach, first);
        embed(net, text, ids + first - before, before + lesser(count + reach, length - first));
        encode_and_map(net, space, net->blocks, text, false);
        float sum = take_mean(net, space, text, before, count), earlier = total;
        total += sum;
        float kept = earlier / total, added = (sum + POOLING_EPSILON) / total;
        for (ptrdiff_t i = 0; i < mean.columns; i++)
            mean.data[i] = mean.data[i] * kept + text->mean.data[i] * added;
    }
    return true;
}

/* out = start + the product of each row of `a` with each row of `b`. */
static void compare(const Network *net, Workspace *space, Matrix out, Matrix start, Matrix a,
                    Matrix b) {
    Matrix transposed = shaped(space->transposed, b.columns, b.rows);
    net->kernels->transpose(transposed, b);
    multiply(net, out, start, a, transposed, LINEAR);
}

static void match_ids(const Network *net, const Text *a, const Text *b, Matrix of_a, Matrix of_b) {
    ptrdiff_t bigram = net->exact_match;
    clear(of_a);
    clear(of_b);
    for (ptrdiff_t i = 0; i < a->length; i++)
        for (ptrdiff_t j = 0; j < b->length; j++) {
            if (a->ids[i] != b->ids[j] || a->ids[i] == net->unknown_id) continue;
            if (net->exact_match) row_of(of_a, i)[0] = row_of(of_b, j)[0] = 1;
            if (net->bigram_match && i && j && a->ids[i - 1] == b->ids[j - 1] &&
                a->ids[i - 1] != net->unknown_id)
                row_of(of_a, i)[bigram] = row_of(of_b, j)[bigram] = 1;
        }
}

/* Fills both texts' columns of matches, and leaves their embeddings' `products`. */
static void match(const Network *net, Workspace *space, Text *a, Text *b) {
    ptrdiff_t first = net->embedding_dim + (net->vector_size ? net->hidden_size : 0);
    Matrix of_a = columns_of(shaped(a->first.tokens, a->length, 0), first, net->matches);
    Matrix of_b = columns_of(shaped(b->first.tokens, b->length, 0), first, net->matches);
    if (net->exact_match || net->bigram_match) match_ids(net, a, b, of_a, of_b);
    if (!net->soft_match) return;

    if (!net->window) /* `read_passage` has left a window's */
        compare(net, space, space->products, space->zeros,
                shaped(a->first.tokens, a->length, net->embedding_dim),
                shaped(b->first.tokens, b->length, net->embedding_dim));
    Text *texts[2] = {a, b};
    for (int side = 0; side < 2; side++)
        for (ptrdiff_t i = 0; i < texts[side]->length; i++)
            row_of(space->inverse_norms, side)[i] = net->inverse_norms[texts[side]->ids[i]];
    net->kernels->best_of(space->cosines, shaped(space->products, a->length, b->length),
                          space->inverse_norms);
    for (int side = 0; side < 2; side++)
        for (ptrdiff_t i = 0; i < texts[side]->length; i++)
            row_of(side ? of_b : of_a, i)[net->matches - 1] =
                SOFT_MATCH_GAIN * row_of(space->cosines, side)[i];
}

/* The maps with the late matches' part, which would spoil the encoding for the next pair. */
static Encoding with_late_matches(const Network *net, const Block *block, Text *text) {
    Encoding own = encoding_in(net, block, text);
    if (!block->late) return own;
    map_late(net, block, text->maps, own.maps, own.tokens, 0, net->gate_maps);
    return (Encoding){own.tokens, shaped(text->maps, text->length, net->gate_maps)};
}

/* A query is shorter than a window. So where `fuse` attends to the window's tokens anyway, it maps
   the outcome, and the window's maps for the query hold only the embeddings' part. */
static Encoding mapped_window(const Network *net, Workspace *space, const Block *block,
                              Text *text) {
    Encoding own = encoding_in(net, block, text);
    ptrdiff_t bounds[] = {0, net->other_maps, net->key_maps, net->gate_maps};
    for (ptrdiff_t *part = bounds; part < bounds + 3; part++) {
        bool only_embedded = part == bounds + 1 && net->is_full_fusion;
        map(net, space, block, text, part[0], part[1], only_embedded);
        Matrix maps = columns_of(own.maps, part[0], 0);
        if (block->late && !only_embedded)
            map_late(net, block, maps, maps, own.tokens, part[0], part[1]);
    }
    return own;
}

static void align(const Network *net, Workspace *space, const Block *block, Text *texts[2],
                  const Encoding encoded[2]) {
    Matrix keys[2], start = space->zeros;
    /* The soft match has already multiplied the embeddings. */
    ptrdiff_t done = net->soft_match && !net->is_projected ? block->embedded : 0;
    if (done) start = space->products;
    for (int side = 0; side < 2; side++) {
        Text *text = texts[side];
        keys[side] = columns_of(encoded[side].tokens, done, block->width - done);
        text->attention = shaped(text->attention, text->length, texts[!side]->length);
        if (!net->is_projected) continue;
        keys[side] = shaped(text->keys, text->length, net->hidden_size);
        Matrix sums = columns_of(encoded[side].maps, net->key_maps, net->hidden_size);
        multiply(net, keys[side], sums, columns_of(sums, 0, 0), sums, GELU);
    }
    compare(net, space, texts[0]->attention, start, keys[0], keys[1]);
    net->kernels->transpose(texts[1]->attention, texts[0]->attention);
    for (int side = 0; side < 2; side++)
        net->kernels->softmax(texts[side]->attention, block->temperature);
}

/* What is linear in the aligned token comes from attending to the other text's maps. */
static void fuse(const Network *net, Workspace *space, const Block *block, Matrix out,
                 Matrix attention, Encoding own, Encoding other, bool is_query) {
    Matrix mapped = columns_of(other.maps, net->other_maps, net->key_maps - net->other_maps);
    Matrix views = shaped(space->views, own.tokens.rows, net->other_maps);
    if (!net->is_full_fusion) {
        multiply(net, out, own.maps, attention, mapped, GELU);
        return;
    }
    Matrix product = shaped(space->aligned, own.tokens.rows, block->width);
    multiply(net, product, space->zeros, attention, other.tokens, LINEAR);
    if (is_query) {
        net->apply(views, own.maps, (Lookups){0}, mapped_columns(block, product),
                   columns_of(block->maps, net->other_maps, mapped.columns), LINEAR);
        map_late(net, block, views, views, product, net->other_maps, net->key_maps);
    }
    multiply(net, views, is_query ? views : own.maps, attention, mapped, GELU);
    net->kernels->scale(product, own.tokens);
    ptrdiff_t third = mapped.columns, hidden = block->product_view.columns;
    net->apply(columns_of(views, third, hidden), columns_of(own.maps, third, hidden), (Lookups){0},
               product, block->product_view, GELU);
    dense(out, views, block->fusion, GELU);
}

static Matrix output_of(const Network *net, const Text *text, ptrdiff_t block) {
    return shaped(text->outputs[block % 2], text->length, net->hidden_size);
}

/* The input of a block after the first. */
static void connect(const Network *net, Workspace *space, ptrdiff_t number, Text *text) {
    const Block *block = net->blocks + number, *last = block - 1;
    Matrix tokens = encoding_in(net, block, text).tokens, output = output_of(net, text, number - 1);
    Matrix added = shaped(space->conv, text->length, net->hidden_size);
    ptrdiff_t first = block->embedded + block->rest - net->hidden_size;
    if (net->residual == PLAIN) {
        Matrix input = columns_of(encoding_in(net, last, text).tokens, 0,
                                  last->embedded + last->rest);
        if (block->shortcut.kernel.data) dense(added, input, block->shortcut, LINEAR);
        else copy(added, input);
    } else if (net->residual == AUGMENTED && number > 1) {
        added = output_of(net, text, number - 2);
    } else {
        copy(tokens, shaped(text->first.tokens, text->length, first));
        copy(columns_of(tokens, first, net->hidden_size), output);
        return;
    }
    for (ptrdiff_t i = 0; i < text->length; i++)
        for (ptrdiff_t j = 0; j < net->hidden_size; j++)
            row_of(tokens, i)[first + j] = (row_of(added, i)[j] + row_of(output, i)[j]) * SQRT_HALF;
}

static void pool(const Network *net, Workspace *space, const Text *text, ptrdiff_t row) {
    Matrix pooled = rows_of(space->pooled, row, 1);
    Matrix output = output_of(net, text, net->num_blocks - 1);
    if (text->length) copy(pooled, rows_of(output, 0, 1));
    else clear(pooled);
    net->kernels->maximum(repeated(pooled), output);
    if (!net->vector_size) return;
    copy(rows_of(space->means, row, 1), text->mean);
    multiply(net, rows_of(space->overlaps, row, 1), space->zeros,
             shaped(rows_of(text->weights, 1, 1), 1, text->length),
             columns_of(text->first.tokens, text->mean.columns, net->matches), LINEAR);
}

static bool precedes(const Text *a, const Text *b) {
    if (a->length != b->length) return a->length < b->length;
    return memcmp(a->ids, b->ids, (size_t)a->length * sizeof *a->ids) < 0;
}

void interact(const Network *net, Workspace *space, ptrdiff_t pair) {
    /* In a fixed order, so that not even a symmetric model's rounding depends on the given one. */
    bool swaps = net->is_symmetric && precedes(space->texts + 1, space->texts);
    Text *texts[2] = {space->texts + swaps, space->texts + !swaps};
    if (net->matches) match(net, space, texts[0], texts[1]);
    for (ptrdiff_t number = 0; number < net->num_blocks; number++) {
        Block *block = net->blocks + number;
        Encoding encoded[2];
        for (int side = 0; side < 2; side++) {
            Text *text = texts[side];
            if (number) connect(net, space, number, text);
            if (block->rest) encode_and_map(net, space, block, text, is_window(net, space, text));
            encoded[side] = is_window(net, space, text) ? mapped_window(net, space, block, text)
                                                        : with_late_matches(net, block, text);
        }
        align(net, space, block, texts, encoded);
        for (int side = 0; side < 2; side++)
            fuse(net, space, block, output_of(net, texts[side], number), texts[side]->attention,
                 encoded[side], encoded[!side], net->window && !side);
    }
    for (int side = 0; side < 2; side++) pool(net, space, texts[side], 2 * pair + side);
}

/* In eight sums, which the compiler can keep in vectors. */
static float dot(const float *a, const float *b, ptrdiff_t count) {
    float sums[8] = {0}, sum = 0;
    ptrdiff_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (int lane = 0; lane < 8; lane++) sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++) sum += a[i] * b[i];
    for (int lane = 0; lane < 8; lane++) sum += sums[lane];
    return sum;
}

bool measure_embeddings(Network *net) {
    ptrdiff_t width = net->embedding_dim;
    float *embedding = malloc((size_t)width * sizeof(float));
    net->inverse_norms = malloc((size_t)net->embeddings.rows * sizeof(float));
    bool has_memory = embedding && net->inverse_norms;
    for (int32_t id = 0; has_memory && id < net->embeddings.rows; id++) {
        net->kernels->gather(one_row(embedding, width), net->embeddings, &id);
        float norm = sqrtf(dot(embedding, embedding, width) + NORM_EPSILON);
        net->inverse_norms[id] = id && id == net->unknown_id ? 0 : 1 / norm;
    }
    free(embedding);
    return has_memory;
}

void project(const Network *net, Workspace *space, ptrdiff_t rows) {
    dense(space->vectors, rows_of(space->means, 0, rows), net->vector, LINEAR);
    for (ptrdiff_t row = 0; row < rows; row++) {
        float *vector = row_of(space->vectors, row);
        float scale = 1 / fmaxf(sqrtf(dot(vector, vector, net->vector_size)), LEAST_NORM);
        for (ptrdiff_t i = 0; i < net->vector_size; i++) vector[i] *= scale;
    }
}

/* Closes up the rows that repeat the last pair's, as a query's does. Returns how many are left. */
static ptrdiff_t drop_repeats(Matrix means, ptrdiff_t rows, ptrdiff_t places[]) {
    ptrdiff_t kept = 0;
    size_t bytes = (size_t)means.columns * sizeof(float);
    for (ptrdiff_t row = 0; row < rows; row++)
        if (row >= 2 && !memcmp(row_of(means, row), row_of(means, places[row - 2]), bytes))
            places[row] = places[row - 2];
        else
            memmove(row_of(means, places[row] = kept++), row_of(means, row), bytes);
    return kept;
}

/* Writes [a; b; |a - b|]. */
static void both_and_distance(float *out, const float *a, const float *b, ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < width; i++)
        out[i] = a[i], out[width + i] = b[i], out[2 * width + i] = fabsf(a[i] - b[i]);
}

/* Makes a row [trust * itself; (1 - trust) * summary]. */
static void join_counts(float *row, ptrdiff_t width, const float *summary, float trust) {
    for (ptrdiff_t i = 0; i < width; i++) row[i] *= trust;
    for (ptrdiff_t i = 0; i < 2 * COUNT_UNITS; i++) row[width + i] = (1 - trust) * summary[i];
}

void predict(const Network *net, Workspace *space, ptrdiff_t pairs) {
    ptrdiff_t width = net->hidden_size;
    ptrdiff_t places[2 * GROUP];
    if (net->vector_size) project(net, space, drop_repeats(space->means, 2 * pairs, places));
    Matrix features = rows_of(space->features, 0, pairs), hidden = rows_of(space->hidden, 0, pairs);
    for (ptrdiff_t pair = 0, a = 0, b = 1; pair < pairs; pair++, a += 2, b += 2) {
        float *out = row_of(features, pair);
        const float *of_a = row_of(space->pooled, a), *of_b = row_of(space->pooled, b);
        both_and_distance(out, of_a, of_b, width);
        for (ptrdiff_t i = 0; i < width; i++) out[3 * width + i] = of_a[i] * of_b[i];
        if (!net->vector_size) continue;
        float cosine = dot(row_of(space->vectors, places[a]), row_of(space->vectors, places[b]),
                           net->vector_size);
        float evidence[2][4] = {{cosine}, {cosine}};
        for (int side = 0; side < 2; side++)
            copy(one_row(evidence[side] + 1, net->matches), rows_of(space->overlaps, a + side, 1));
        both_and_distance(out + 4 * width, evidence[0], evidence[1], 1 + net->matches);
    }
    dense(hidden, features, net->hidden, GELU);
    copy(columns_of(hidden, width, 0), columns_of(features, 4 * width, evidence_width(net)));
    for (ptrdiff_t pair = 0; net->window && pair < pairs; pair++)
        join_counts(row_of(hidden, pair), width + evidence_width(net),
                    row_of(space->summaries, pair), space->trusts[pair]);
    dense(space->logits, hidden, net->output, LINEAR);
}
