/* RE2 for one pair at a time, so that all its activations stay in the cache.
   `re2_keras/models/re2.py` is the definition, and `folding.py` explains these weights. */
#pragma once

#include <stdint.h>

#include "kernels.h"
#include "table.h"

/* The layers after pooling take this many pairs at once, to read their weights less often. */
enum { GROUP = 6 };

typedef enum { AUGMENTED, PLAIN, NO_RESIDUAL } Residual;

typedef struct {
    Matrix kernel, bias;
} Dense;

/* A token's columns are: embedding, the rest of the block's input, context, and late matches. */
typedef struct {
    ptrdiff_t embedded, rest, late, width;
    float temperature;
    Table table;
    Dense shortcut;       /* of a plain residual whose input has another width */
    Matrix first_conv;    /* over `rest` */
    Dense *convs;         /* the later ones */
    Matrix maps;          /* from the columns after the embedding */
    Matrix product_view;  /* G3's weights for a * a' */
    Dense fusion;
} Block;

typedef struct {
    const Kernels *kernels;
    ptrdiff_t embedding_dim, hidden_size, num_blocks, encoder_layers, kernel_size, num_outputs;
    ptrdiff_t vector_size, matches, unknown_id;
    int exact_match, bigram_match, soft_match, is_projected, is_full_fusion, is_symmetric;
    Activation activation;
    Residual residual;
    /* Where each part of a token's maps starts. The first is what fusion reads of the token. */
    ptrdiff_t other_maps, key_maps, gate_maps, maps_width;
    Matrix embeddings, inverse_norms;
    Block *blocks;
    Dense vector, hidden, output;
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

/* One thread's memory. */
typedef struct {
    Text texts[2];
    ptrdiff_t capacity;
    float *memory, *group_memory;
    const float **table_rows;
    Matrix zeros, new_rows, window, conv, transposed, products, aligned, views;
    Matrix inverse_norms, cosines; /* a row for each text */
    Matrix pooled, means, overlaps, vectors, features, hidden, logits; /* of a group */
} Workspace;

/* Makes room for texts of `length` tokens. If `capacity` grows, the encodings are lost. */
bool workspace_reserve(Workspace *, const Network *, ptrdiff_t length);
void workspace_free(Workspace *);

/* All the work that needs only this text. */
void encode(const Network *, Workspace *, Text *, const int32_t *ids, ptrdiff_t length);
/* From the two encoded texts to the group's pair number `pair`, and to their `attention`. */
void interact(const Network *, Workspace *, ptrdiff_t pair);
/* Fills `logits` for the group's first pairs. */
void predict(const Network *, Workspace *, ptrdiff_t pairs);
/* Keeps an encoded text's mean as a row of the group, and turns the first rows into `vectors`. */
void keep_mean(Workspace *, const Text *, ptrdiff_t row);
void project(const Network *, Workspace *, ptrdiff_t rows);

static inline ptrdiff_t evidence_width(const Network *net) {
    return net->vector_size ? 3 * (1 + net->matches) : 0;
}
