#include <stdlib.h>
#include <string.h>

#include "network.h"

enum { LEAST_CAPACITY = 32 };

/* The address sanitizer sees one allocation here, so it is told of a gap after each matrix. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GAP = 16 * PADDING };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) (void)0
enum { GAP = 0 };
#endif

/* Lays matrices end to end. Without `memory`, it only measures them. */
typedef struct {
    float *memory;
    size_t used;
} Arena;

typedef void Layout(Arena *, Workspace *, const Network *);

static Matrix take(Arena *arena, ptrdiff_t rows, ptrdiff_t columns) {
    Matrix matrix = {arena->memory ? arena->memory + arena->used : NULL, rows, columns,
                     padded(columns)};
    arena->used += (size_t)(rows * matrix.stride) + GAP;
    if (arena->memory) ASAN_POISON_MEMORY_REGION(row_of(matrix, rows), GAP * sizeof(float));
    return matrix;
}

static ptrdiff_t widest_token(const Network *net) {
    ptrdiff_t width = 0;
    for (ptrdiff_t b = 0; b < net->num_blocks; b++) width = larger(width, net->blocks[b].width);
    /* The context starts at any column, and kernels write whole vectors. */
    return width + PADDING - 1;
}

static void lay_out_counts(Arena *arena, CountSpace *space, const Network *net, ptrdiff_t length) {
    space->query = take(arena, net->embedding_dim, length);
    space->inverse_norms = take(arena, 1, length + 1);
    space->levels = take(arena, 1, length);
    space->shares = take(arena, 1, length);
    space->totals = take(arena, RAMPS + 1, length);
    space->best = take(arena, 1, length);
    space->counts = take(arena, length, COUNTS);
    for (int i = 0; i < 2; i++)
        space->hidden[i] = take(arena, length, larger(COUNT_UNITS + 2, 2 * MEANING_UNITS));
    space->of_window = take(arena, length, length);
}

static void lay_out_pair(Arena *arena, Workspace *space, const Network *net) {
    ptrdiff_t length = space->capacity, hidden = padded(net->hidden_size);
    ptrdiff_t width = widest_token(net), rest = hidden + net->matches;
    ptrdiff_t later = net->num_blocks > 1 ? length : 0;
    for (Text *text = space->texts; text < space->texts + 2; text++) {
        text->first = (Encoding){take(arena, length, width), {0}};
        text->first.maps = take(arena, length, net->maps_width);
        text->later = (Encoding){take(arena, later, width), {0}};
        text->later.maps = take(arena, later, net->maps_width);
        text->maps = take(arena, net->blocks->late ? length : 0, net->gate_maps);
        text->keys = take(arena, net->is_projected ? length : 0, hidden);
        text->attention = take(arena, length, length);
        text->outputs[0] = take(arena, length, hidden);
        text->outputs[1] = take(arena, later, hidden);
        text->weights = take(arena, 2, length);
        text->mean = take(arena, 1, net->embedding_dim + net->hidden_size);
    }
    space->window = take(arena, length + net->kernel_size, rest);
    space->conv = take(arena, length, hidden);
    space->transposed = take(arena, width, length);
    space->products = take(arena, length, length);
    space->inverse_norms = take(arena, 2, length);
    space->cosines = take(arena, 2, length);
    space->aligned = take(arena, length, width);
    space->views = take(arena, length, 3 * hidden);
    space->new_rows = take(arena, length, net->blocks->table.bias.columns);
    space->zeros = repeated(take(arena, 1, larger(larger(length, width), space->new_rows.columns)));
    if (net->window) lay_out_counts(arena, &space->count, net, length);
}

static void lay_out_group(Arena *arena, Workspace *space, const Network *net) {
    ptrdiff_t hidden = net->hidden_size, evidence = evidence_width(net), pairs = space->group_size;
    space->pooled = take(arena, 2 * pairs, hidden);
    space->means = take(arena, 2 * pairs, net->embedding_dim + hidden);
    space->overlaps = take(arena, 2 * pairs, net->matches);
    space->vectors = take(arena, 2 * pairs, net->vector_size);
    space->features = take(arena, pairs, 4 * hidden + evidence);
    space->hidden = take(arena, pairs, hidden + evidence + summary_width(net));
    space->summaries = take(arena, pairs, summary_width(net) + PADDING);
    space->logits = take(arena, pairs, net->num_outputs);
}

static float *allocate(Layout *lay_out, Workspace *space, const Network *net) {
    Arena measure = {0};
    lay_out(&measure, space, net);
    Arena arena = {aligned_alloc(PADDING * sizeof(float), measure.used * sizeof(float)), 0};
    lay_out(&arena, space, net);
    return arena.memory;
}

bool workspace_reserve(Workspace *space, const Network *net, ptrdiff_t length) {
    if (space->memory && length <= space->capacity) return true;
    if (!space->group_memory) space->group_memory = allocate(lay_out_group, space, net);
    free(space->memory);
    free(space->table_rows);
    space->capacity = padded(larger(length + length / 4, LEAST_CAPACITY));
    size_t rows = (size_t)(space->capacity + 2 * net->kernel_size);
    space->table_rows = malloc(rows * sizeof *space->table_rows);
    space->memory = allocate(lay_out_pair, space, net);
    if (!space->group_memory || !space->table_rows || !space->memory) return false;
    memset(space->zeros.data, 0, (size_t)padded(space->zeros.columns) * sizeof(float));
    return true;
}

void workspace_free(Workspace *space) {
    free(space->memory);
    free(space->group_memory);
    free(space->table_rows);
}
