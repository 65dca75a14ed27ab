#include "batch.h"

#include <pthread.h>
#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { MOST_THREADS = 256, DENORMALS_AS_ZERO = 0x8040 };

/* One side of the pair at hand. */
typedef struct {
    const Input *input;
    Tokens tokens;
    ptrdiff_t length, unknown;
} Side;

typedef struct {
    Batch *batch;
    Workspace space;
    Side sides[2];
    ptrdiff_t tokens, unknown, truncated;
} Worker;

static bool are_equal(const Input *a, const Input *b) {
    size_t bytes = a->is_ids ? a->size * sizeof(int32_t) : a->size;
    return b && a->is_ids == b->is_ids && a->size == b->size && !memcmp(a->data, b->data, bytes);
}

static bool read_side(const Tokenizer *tokenizer, const Input *input, Side *side) {
    Tokens *tokens = &side->tokens;
    if (input->is_ids) {
        if (!tokens_reserve(tokens, tokens->count = input->size)) return false;
        memcpy(tokens->ids, input->data, input->size * sizeof(int32_t));
    } else if (!tokenize(tokenizer, input->data, input->size, tokens)) {
        return false;
    }
    size_t most = tokenizer->max_length;
    *side = (Side){input, *tokens, (ptrdiff_t)(tokens->count < most ? tokens->count : most), 0};
    for (size_t i = 0; i < tokens->count; i++)
        side->unknown += tokens->ids[i] == tokenizer->unknown_id;
    return true;
}

/* A text that the last pair had too, as a query is, keeps its encoding. */
static bool encode_texts(Worker *worker, ptrdiff_t index) {
    const Batch *batch = worker->batch;
    Workspace *space = &worker->space;
    ptrdiff_t capacity = space->capacity, count = batch->second ? 2 : 1;
    bool is_encoded[2];
    for (int i = 0; i < count; i++) {
        const Input *input = (i ? batch->second : batch->first) + index;
        Side *side = worker->sides + i;
        is_encoded[i] = are_equal(input, side->input);
        if (!is_encoded[i] && !read_side(batch->tokenizer, input, side)) return false;
        if (!workspace_reserve(space, batch->network, side->length)) return false;
        worker->tokens += (ptrdiff_t)side->tokens.count;
        worker->unknown += side->unknown;
        worker->truncated += (size_t)side->length < side->tokens.count;
    }
    for (int i = 0; i < count; i++)
        if (!is_encoded[i] || capacity != space->capacity)
            encode(batch->network, space, space->texts + i, worker->sides[i].tokens.ids,
                   worker->sides[i].length);
    return true;
}

static void hand_over(Matrix out, Matrix in) {
    for (ptrdiff_t row = 0; row < out.rows; row++)
        memcpy(row_of(out, row), row_of(in, row), (size_t)out.columns * sizeof(float));
}

static bool run_group(Worker *worker, ptrdiff_t first, ptrdiff_t count) {
    const Batch *batch = worker->batch;
    Workspace *space = &worker->space;
    for (ptrdiff_t i = 0; i < count; i++) {
        if (!encode_texts(worker, first + i)) return false;
        if (batch->second) interact(batch->network, space, i);
        else keep_mean(space, space->texts, i);
    }
    (batch->second ? predict : project)(batch->network, space, count);
    hand_over(rows_of(batch->out, first, count), batch->second ? space->logits : space->vectors);
    for (int side = 0; side < 2; side++)
        hand_over(batch->attention[side], space->texts[side].attention);
    return true;
}

static void *work(void *shared) {
    Batch *batch = shared;
    Worker worker = {.batch = batch};
#ifdef __x86_64__
    /* Some CPUs take a hundred times as long over a denormal, and attention makes many. */
    unsigned callers_mode = _mm_getcsr();
    _mm_setcsr(callers_mode | DENORMALS_AS_ZERO);
#endif
    while (!batch->lacks_memory) {
        ptrdiff_t first = atomic_fetch_add(&batch->next, GROUP), left = batch->count - first;
        if (left <= 0) break;
        if (!run_group(&worker, first, left < GROUP ? left : GROUP)) batch->lacks_memory = true;
    }
#ifdef __x86_64__
    _mm_setcsr(callers_mode);
#endif
    workspace_free(&worker.space);
    for (int i = 0; i < 2; i++) tokens_free(&worker.sides[i].tokens);
    batch->tokens += worker.tokens;
    batch->unknown += worker.unknown;
    batch->truncated += worker.truncated;
    return NULL;
}

bool batch_run(Batch *batch, ptrdiff_t threads) {
    pthread_t helpers[MOST_THREADS];
    ptrdiff_t started = 0;
    /* If the system refuses a thread, the others do its share. */
    while (started + 1 < threads && started + 1 < batch->count / GROUP && started < MOST_THREADS &&
           !pthread_create(helpers + started, NULL, work, batch))
        started++;
    work(batch);
    while (started) pthread_join(helpers[--started], NULL);
    return !batch->lacks_memory;
}
