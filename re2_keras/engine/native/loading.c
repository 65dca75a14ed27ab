#include "loading.h"

#include <stdlib.h>
#include <string.h>

/* Far above any real model, and low enough that no product of sizes overflows. */
enum { WIDEST = 1 << 16, MOST_TOKENS = 1 << 24, ANY = -1 };

const Kernels *const all_kernels[] = {
#ifdef __x86_64__
    &vnni_kernels, &avx512_kernels, &avx2_kernels,
#elif defined __aarch64__
    &dotprod_kernels,
#endif
    &portable_kernels, NULL};

/* After the first error, each read gives zeros. So a caller checks once, before it uses any. */
typedef struct {
    PyObject *fields, *held;
} Source;

static bool refuse(const char *name) {
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "`%s` is missing, or has a wrong size, type or value", name);
    return false;
}

static bool lack_memory(void) { return PyErr_NoMemory(); }

static PyObject *field(Source source, const char *name) {
    if (PyErr_Occurred()) return NULL;
    PyObject *found = PyDict_GetItemString(source.fields, name); /* NULL if it is no dict */
    if (!found) refuse(name);
    return found;
}

static ptrdiff_t number(Source source, const char *name, ptrdiff_t least, ptrdiff_t most) {
    PyObject *found = field(source, name);
    ptrdiff_t value = found ? PyLong_AsSsize_t(found) : 0;
    return value >= least && value <= most && !PyErr_Occurred() ? value : refuse(name);
}

static int flag(Source source, const char *name) { return (int)number(source, name, 0, 1); }

/* The dict at `index` of the list `name`. */
static Source part(Source source, const char *name, ptrdiff_t index) {
    PyObject *list = field(source, name);
    bool is_list = (list && PyList_Check(list)) || refuse(name);
    return (Source){is_list ? PyList_GetItem(list, index) : NULL, source.held};
}

/* A contiguous array of one or two dimensions, in a `format` of the module `struct`. */
static void *array(Source source, const char *name, const char *format, int dimensions,
                   ptrdiff_t shape[]) {
    PyObject *found = field(source, name), *view = found ? PyMemoryView_FromObject(found) : NULL;
    Py_buffer buffer;
    bool is_held = view && !PyList_Append(source.held, view);
    Py_XDECREF(view);
    if (!is_held || PyObject_GetBuffer(view, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT))
        return NULL;
    bool fits = buffer.ndim == dimensions && !strcmp(buffer.format, format) &&
                (uintptr_t)buffer.buf % (size_t)buffer.itemsize == 0;
    for (int axis = 0; fits && axis < dimensions; axis++) {
        if (shape[axis] == ANY) shape[axis] = buffer.shape[axis];
        fits = shape[axis] == buffer.shape[axis];
    }
    void *data = fits ? buffer.buf : NULL;
    PyBuffer_Release(&buffer);
    if (!fits) refuse(name);
    return data;
}

static Matrix unpadded(Source source, const char *name, ptrdiff_t rows, ptrdiff_t columns) {
    float *data = array(source, name, "f", 2, (ptrdiff_t[]){rows, columns});
    return (Matrix){data, rows, columns, columns};
}

static Matrix matrix(Source source, const char *name, ptrdiff_t rows, ptrdiff_t columns) {
    return unpadded(source, name, rows, padded(columns));
}

/* A matrix of weights in the model's precision. */
static Matrix weights(const Network *net, Source source, const char *name, ptrdiff_t inputs,
                      ptrdiff_t units) {
    if (!net->is_int8) return matrix(source, name, inputs, units);
    if (inputs > MOST_INT8_INPUTS && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "in int8, a layer has at most %d inputs", MOST_INT8_INPUTS);
    return matrix(source, name, FIRST_STEP + padded(inputs) / INPUTS_A_STEP, units);
}

static Dense read_dense(const Network *net, Source layer, ptrdiff_t inputs, ptrdiff_t units) {
    Matrix kernel = weights(net, layer, "kernel", inputs, units);
    return (Dense){kernel, matrix(layer, "bias", 1, units), net->apply};
}

static Dense named_dense(const Network *net, Source source, const char *name, ptrdiff_t inputs,
                         ptrdiff_t units) {
    return read_dense(net, (Source){field(source, name), source.held}, inputs, units);
}

/* For the last layers, whose rounding would move the scores, and for those too small to gain. */
static Dense float_dense(const Network *net, Source source, const char *name, ptrdiff_t inputs,
                         ptrdiff_t units) {
    return named_dense(&(Network){.apply = net->kernels->apply_float32}, source, name, inputs, units);
}

static Embeddings read_embeddings(Source source, ptrdiff_t rows, ptrdiff_t columns) {
    bool has_scales = flag(source, "has_scales");
    void *values = array(source, "embeddings", has_scales ? "b" : "f", 2, (ptrdiff_t[]){rows, columns});
    return (Embeddings){values, has_scales ? unpadded(source, "scales", 1, rows).data : NULL, rows,
                        columns};
}

static bool load_block(Network *net, Block *block, Source source, size_t table_bytes) {
    ptrdiff_t hidden = net->hidden_size, taps = net->kernel_size;
    bool is_first = block == net->blocks;
    if (is_first || net->residual == AUGMENTED) {
        block->embedded = net->embedding_dim;
        block->rest = net->vector_size ? 0 : net->matches;
    }
    if (is_first) block->late = net->matches - block->rest;
    else block->rest += hidden;
    block->width = block->embedded + block->rest + hidden + block->late;

    ptrdiff_t last_input = is_first ? hidden : block[-1].embedded + block[-1].rest;
    if (net->residual == PLAIN && last_input != hidden)
        block->shortcut = named_dense(net, source, "shortcut", last_input, hidden);
    Dense table = named_dense(net, source, "table", block->embedded,
                              taps * padded(hidden) + net->maps_width);
    block->table.kernel = table.kernel, block->table.bias = table.bias;
    block->table.apply = net->apply, block->table.is_bfloat16 = net->is_int8;
    block->first_conv = weights(net, source, "first_conv", taps * block->rest, hidden);
    if (!(block->convs = calloc((size_t)net->encoder_layers, sizeof(Dense)))) return lack_memory();
    for (ptrdiff_t layer = 0; layer < net->encoder_layers - 1; layer++)
        block->convs[layer] = read_dense(net, part(source, "convs", layer), taps * hidden, hidden);
    block->maps = weights(net, source, "maps", block->rest + hidden, net->maps_width);
    block->late_maps = matrix(source, "late_maps", block->late, net->maps_width);
    if (net->is_full_fusion && !net->only_embeds) {
        block->product_view = weights(net, source, "product_view", block->width, hidden);
        block->fusion = named_dense(net, source, "fusion", 3 * padded(hidden), hidden);
    }
    Matrix temperature = unpadded(source, "temperature", 1, 1);
    if (PyErr_Occurred()) return false;
    block->temperature = *temperature.data;
    return table_allocate(&block->table, net->embeddings.rows, table_bytes) || lack_memory();
}

static CountLayers count_layers(const Network *net, Source source) {
    return (CountLayers){
        .rarity = unpadded(source, "rarity", 1, net->embeddings.rows),
        .is_stop = unpadded(source, "is_stop", 1, net->embeddings.rows),
        .token1 = float_dense(net, source, "token1", COUNTS, COUNT_UNITS),
        .token2 = float_dense(net, source, "token2", COUNT_UNITS, COUNT_UNITS),
        .meaning = float_dense(net, source, "meaning", net->embedding_dim, MEANING_UNITS),
        .gate1 = float_dense(net, source, "gate1", 1 + MEANING_UNITS, 2 * MEANING_UNITS),
        .gate2 = float_dense(net, source, "gate2", 2 * MEANING_UNITS, 1),
        .whole = float_dense(net, source, "whole", COUNT_UNITS + 2, COUNT_UNITS),
        .trust = float_dense(net, source, "trust", 2, 1),
    };
}

bool load_network(Network *net, PyObject *fields, const char *kernels, PyObject *held) {
    Source source = {fields, held};
    for (const Kernels *const *each = all_kernels; *each; each++)
        if (!strcmp((*each)->name, kernels) && (*each)->runs_here()) net->kernels = *each;
    if (!net->kernels) return refuse("kernels");
    net->is_int8 = flag(source, "is_int8"), net->only_embeds = flag(source, "only_embeds");
    net->apply = net->is_int8 ? net->kernels->apply_int8 : net->kernels->apply_float32;

    ptrdiff_t vocabulary_size = number(source, "vocabulary_size", 2, MOST_TOKENS);
    ptrdiff_t blocks = number(source, "num_blocks", 1, WIDEST);
    size_t table_bytes = (size_t)number(source, "table_bytes", 0, PTRDIFF_MAX);
    net->embedding_dim = number(source, "embedding_dim", 1, WIDEST);
    net->hidden_size = number(source, "hidden_size", 1, WIDEST);
    net->encoder_layers = number(source, "encoder_layers", 1, WIDEST);
    net->kernel_size = number(source, "kernel_size", 1, WIDEST);
    net->num_outputs = number(source, "num_outputs", 1, WIDEST);
    net->vector_size = number(source, "vector_size", net->only_embeds, WIDEST);
    net->unknown_id = number(source, "unknown_id", 0, PTRDIFF_MAX);
    net->activation = (Activation)number(source, "activation", RELU, GELU);
    net->residual = (Residual)number(source, "residual", AUGMENTED, NO_RESIDUAL);
    net->matches = net->exact_match = flag(source, "exact_match");
    net->matches += net->bigram_match = flag(source, "bigram_match");
    net->matches += net->soft_match = flag(source, "soft_match");
    net->is_projected = flag(source, "is_projected");
    net->is_full_fusion = flag(source, "is_full_fusion");
    net->is_symmetric = flag(source, "is_symmetric");
    net->window = number(source, "window", 0, net->is_symmetric ? 0 : WIDEST);
    if (net->window % (2 * STRIDE)) return refuse("window");

    ptrdiff_t hidden = net->hidden_size, evidence = evidence_width(net);
    ptrdiff_t each_map = net->only_embeds ? 0 : padded(hidden);
    net->other_maps = (net->is_full_fusion ? 3 : 1) * each_map;
    net->key_maps = net->other_maps + (net->is_full_fusion ? 2 : 1) * each_map;
    net->gate_maps = net->key_maps + net->is_projected * each_map;
    net->maps_width = net->gate_maps + (net->vector_size ? PADDING : 0);

    net->embeddings = read_embeddings(source, vocabulary_size, net->embedding_dim);
    if (net->vector_size)
        net->vector =
            named_dense(net, source, "vector", net->embedding_dim + hidden, net->vector_size);
    if (!net->only_embeds) {
        net->hidden = float_dense(net, source, "hidden", 4 * hidden + evidence, hidden);
        net->output = float_dense(net, source, "output", hidden + evidence + summary_width(net),
                                  net->num_outputs);
        if (net->window) net->count = count_layers(net, source);
    }
    if (PyErr_Occurred()) return false;

    if (!net->only_embeds && !measure_embeddings(net)) return lack_memory();
    if (!(net->blocks = calloc((size_t)blocks, sizeof(Block)))) return lack_memory();
    net->num_blocks = blocks;
    if (net->residual == AUGMENTED) table_bytes /= (size_t)blocks;
    for (ptrdiff_t b = 0; b < blocks; b++)
        if (!load_block(net, net->blocks + b, part(source, "blocks", b), table_bytes)) return false;
    return true;
}

bool load_tokenizer(Tokenizer *tokenizer, PyObject *fields, PyObject *held) {
    Source source = {fields, held};
    ptrdiff_t code_points = CODE_POINTS, folded = ANY, letters = ANY;
    ptrdiff_t size = number(source, "vocabulary_size", 2, MOST_TOKENS);
    tokenizer->size = (int32_t)size;
    tokenizer->unknown_id = (int32_t)number(source, "unknown_id", 1, size - 1);
    tokenizer->max_length = (size_t)number(source, "max_length", 1, WIDEST);
    tokenizer->most_bytes = (size_t)number(source, "most_bytes", 1, MOST_TOKENS);
    tokenizer->splits_long_words = flag(source, "splits_long_words");
    tokenizer->kinds = array(source, "kinds", "B", 1, &code_points);
    tokenizer->classes = array(source, "classes", "B", 1, &code_points);
    tokenizer->folding = array(source, "folding", "I", 1, &code_points);
    tokenizer->folded = array(source, "folded", "I", 1, &folded);
    tokenizer->letters = array(source, "letters", "I", 1, &letters);
    const uint32_t *lengths = array(source, "lengths", "I", 1, &size);
    if (PyErr_Occurred()) return false;

    for (ptrdiff_t code = 0; code < CODE_POINTS; code++) {
        uint32_t entry = tokenizer->folding[code], start = entry >> FOLDED_LENGTH_BITS;
        if (start + (entry - (start << FOLDED_LENGTH_BITS)) > folded) return refuse("folding");
    }
    for (ptrdiff_t i = 0; i < folded; i++)
        if (tokenizer->folded[i] >= CODE_POINTS) return refuse("folded");
    ptrdiff_t total = 0;
    for (ptrdiff_t id = 0; id < size; id++) total += lengths[id];
    if (total != letters || total > UINT32_MAX) return refuse("lengths");
    return tokenizer_index(tokenizer, lengths) || lack_memory();
}

void unload(Network *net, Tokenizer *tokenizer) {
    for (ptrdiff_t b = 0; b < net->num_blocks; b++) {
        table_free(&net->blocks[b].table);
        free(net->blocks[b].convs);
    }
    free(net->blocks);
    free(net->inverse_norms);
    tokenizer_free(tokenizer);
}
