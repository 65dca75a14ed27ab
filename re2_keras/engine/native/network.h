/* RE2 for one pair at a time, so that all its activations stay in the cache.
   `re2_keras/models/re2.py` is the definition, and `folding.py` explains these weights. */
#pragma once

#include <math.h>

#include "kernels.h"
#include "table.h"

/* The layers after pooling take up to this many pairs at once, to read their weights less often. */
enum { GROUP = 54 };
/* As in `re2_keras/passage_sizes.py`. */
enum { QUERY_LENGTH = 256, COUNTS = 13, COUNT_UNITS = 16, MEANING_UNITS = 8 };
/* A text's vector is made from this many tokens at a time. */
enum { PIECE_LENGTH = 256 };

typedef enum { AUGMENTED, PLAIN, NO_RESIDUAL } Residual;

typedef struct {
    Matrix kernel, bias;
    Apply *apply; /* of the kernel's precision */
} Dense;

/* A token's columns are: embedding, the rest of the block's input, context, and late matches. */
typedef struct {
    ptrdiff_t embedded, rest, late, width;
    float temperature;
    Table table;
    Dense shortcut;       /* of a plain residual whose input has another width */
    Matrix first_conv;    /* over `rest` */
    Dense *convs;         /* the later ones */
    Matrix maps;          /* from `rest` and the context */
    Matrix late_maps;     /* from the late matches, in floats at any precision */
    Matrix product_view;  /* G3's weights for a * a' */
    Dense fusion;
} Block;

/* Those of `Rarity` and `CountSummary`. */
typedef struct {
    Matrix rarity, is_stop;
    Dense token1, token2, meaning, gate1, gate2, whole, trust;
} CountLayers;

typedef struct {
    const Kernels *kernels;
    Apply *apply;     /* of the model's precision */
    bool is_int8;
    bool only_embeds; /* if so, it has no weights for pairs */
    ptrdiff_t embedding_dim, hidden_size, num_blocks, encoder_layers, kernel_size, num_outputs;
    ptrdiff_t vector_size, matches, unknown_id;
    ptrdiff_t window; /* 0 in a model that aligns both texts whole */
    int exact_match, bigram_match, soft_match, is_projected, is_full_fusion, is_symmetric;
    Activation activation;
    Residual residual;
    /* Where each part of a token's maps starts. The first is what fusion reads of the token. */
    ptrdiff_t other_maps, key_maps, gate_maps, maps_width;
    Embeddings embeddings;
    float *inverse_norms; /* of each id's embedding */
    Block *blocks;
    Dense vector, hidden, output;
    CountLayers count;
} Network;

/* A text in one block. */
typedef struct {
    Matrix tokens, maps;
} Encoding;

typedef struct {
    const int32_t *ids;
    ptrdiff_t length;
    Encoding first, later; /* `first` lasts from one pair to the next */
    Matrix maps, keys, attention, outputs[2];
    Matrix weights, mean;  /* of the weighted poolings */
} Text;

/* What `passage.c` needs for a query. */
typedef struct {
    Matrix query;                         /* its embeddings, transposed */
    Matrix inverse_norms, levels, shares; /* a row each: `levels` is the rarity in whole numbers */
    Matrix totals, best, counts, hidden[2], of_window;
} CountSpace;

/* One thread's memory. */
typedef struct {
    Text texts[2];
    ptrdiff_t capacity, group_size; /* the second is set before first use, to at most GROUP */
    float *memory, *group_memory;
    const void **table_rows;
    Matrix zeros, new_rows, window, conv, transposed, products, aligned, views;
    Matrix inverse_norms, cosines; /* a row for each text */
    Matrix pooled, means, overlaps, vectors, features, hidden, logits; /* of a group */
    CountSpace count;
    Matrix summaries; /* of a group's counts */
    float trusts[GROUP];
} Workspace;

/* Makes room for texts of `length` tokens. If `capacity` grows, the encodings are lost. */
bool workspace_reserve(Workspace *, const Network *, ptrdiff_t length);
void workspace_free(Workspace *);

/* Fills the network's `inverse_norms`. Returns false for lack of memory. */
bool measure_embeddings(Network *);
/* All the work that needs only this text. */
void encode(const Network *, Workspace *, Text *, const int32_t *ids, ptrdiff_t length);
/* From the two encoded texts to the group's pair number `pair`, and to their `attention`. */
void interact(const Network *, Workspace *, ptrdiff_t pair);
/* Fills `logits` for the group's first pairs. */
void predict(const Network *, Workspace *, ptrdiff_t pairs);
/* Makes the mean of a text of any length a row of the group. Returns false for lack of memory. */
bool average(const Network *, Workspace *, const int32_t *ids, ptrdiff_t length, ptrdiff_t row);
/* Turns the group's first means into `vectors`. */
void project(const Network *, Workspace *, ptrdiff_t rows);

/* out = activation(start + left x right), in floats. */
static inline void multiply(const Network *net, Matrix out, Matrix start, Matrix left, Matrix right,
                            Activation activation) {
    net->kernels->apply_float32(out, start, (Lookups){0}, left, right, activation);
}

static inline void dense(Matrix out, Matrix in, Dense layer, Activation activation) {
    layer.apply(out, repeated(layer.bias), (Lookups){0}, in, layer.kernel, activation);
}

static inline float softplus(float x) { return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))); }

static inline ptrdiff_t summary_width(const Network *net) {
    return net->window ? 2 * COUNT_UNITS : 0;
}

/* The most tokens that are aligned of a second text of this length. */
static inline ptrdiff_t aligned_length(const Network *net, ptrdiff_t length) {
    return net->window && length > 2 * net->window ? net->window : length;
}

static inline ptrdiff_t evidence_width(const Network *net) {
    return net->vector_size ? 3 * (1 + net->matches) : 0;
}
