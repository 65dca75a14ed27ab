#define _GNU_SOURCE
#include "batch.h"

#include <pthread.h>
#include <sched.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "passage.h"

enum { MOST_THREADS = 256, DENORMALS_AS_ZERO = 0x8040 };
/* A thread takes a few rows at a time, and is started only if there are enough for it. */
enum { SHARE = 2, LEAST_ROWS_A_THREAD = 6 };

/* One side of the pair at hand. */
typedef struct {
    const Input *input;
    Tokens tokens;
    ptrdiff_t length, unknown;
    bool is_new; /* if not, it keeps its encoding */
} Side;

typedef struct {
    Batch *batch;
    Workspace space;
    Reader reader;
    Side sides[2];
    ptrdiff_t group[GROUP], grouped; /* the batch's rows that wait for the last layers */
    ptrdiff_t tokens, unknown, truncated;
} Worker;

static bool are_equal(const Input *a, const Input *b) {
    size_t bytes = a->is_ids ? a->size * sizeof(int32_t) : a->size;
    return b && a->is_ids == b->is_ids && a->size == b->size && !memcmp(a->data, b->data, bytes);
}

static bool read_input(const Tokenizer *tokenizer, const Input *input, ptrdiff_t most, Side *side) {
    Tokens *tokens = &side->tokens;
    if (input->is_ids) {
        if (!tokens_reserve(tokens, tokens->count = input->size)) return false;
        memcpy(tokens->ids, input->data, input->size * sizeof(int32_t));
    } else if (!tokenize(tokenizer, input->data, input->size, tokens)) {
        return false;
    }
    ptrdiff_t unknown = 0;
    for (size_t i = 0; i < tokens->count; i++) unknown += tokens->ids[i] == tokenizer->unknown_id;
    *side = (Side){input, *tokens, lesser((ptrdiff_t)tokens->count, most), unknown, true};
    return true;
}

/* A text that the last pair had too, as a query is, is not read again. */
static bool read_side(Worker *worker, ptrdiff_t index, int number) {
    const Batch *batch = worker->batch;
    const Tokenizer *tokenizer = batch->tokenizer;
    const Input *input = (number ? batch->second : batch->first) + index;
    Side *side = worker->sides + number;
    ptrdiff_t most = batch->second && !number ? first_length(batch->network, tokenizer)
                                              : (ptrdiff_t)tokenizer->max_length;
    side->is_new = false;
    if (!are_equal(input, side->input) && !read_input(tokenizer, input, most, side)) return false;
    bool is_truncated = (size_t)side->length < side->tokens.count;
    worker->tokens += (ptrdiff_t)side->tokens.count;
    worker->unknown += side->unknown;
    worker->truncated += is_truncated;
    batch->readings[index].is_cut[number] =
        is_truncated || (!input->is_ids && input->size > tokenizer->most_bytes);
    return true;
}

static bool encode_window(Worker *worker, Reading *reading, ptrdiff_t pair) {
    const Network *net = worker->batch->network;
    Workspace *space = &worker->space;
    const Side *passage = worker->sides + 1;
    const Tokens *tokens = &passage->tokens;
    if (worker->sides->is_new) read_query(net, space, &worker->reader);
    ptrdiff_t start = read_passage(net, space, &worker->reader, tokens->ids, passage->length, pair);
    if (start < 0) return false;
    ptrdiff_t length = worker->reader.aligned;
    encode(net, space, space->texts + 1, tokens->ids + start, length);
    reading->window_start = (int32_t)start, reading->window_length = (int32_t)length;
    if (length && !passage->input->is_ids)
        reading->window = (Span){tokens->spans[start].start, tokens->spans[start + length - 1].end};
    return true;
}

static bool run_pair(Worker *worker, ptrdiff_t index, ptrdiff_t pair) {
    const Network *net = worker->batch->network;
    Workspace *space = &worker->space;
    Side *sides = worker->sides;
    if (!read_side(worker, index, 0) || !read_side(worker, index, 1)) return false;
    ptrdiff_t capacity = space->capacity;
    ptrdiff_t second = aligned_length(net, sides[1].length);
    if (!workspace_reserve(space, net, larger(sides[0].length, second))) return false;
    for (int i = 0; i < (net->window ? 1 : 2); i++)
        if ((sides[i].is_new |= capacity != space->capacity))
            encode(net, space, space->texts + i, sides[i].tokens.ids, sides[i].length);
    if (net->window && !encode_window(worker, worker->batch->readings + index, pair)) return false;
    interact(net, space, pair);
    return true;
}

static bool run_text(Worker *worker, ptrdiff_t index, ptrdiff_t row) {
    const Side *side = worker->sides;
    return read_side(worker, index, 0) &&
           average(worker->batch->network, &worker->space, side->tokens.ids, side->length, row);
}

static void finish_group(Worker *worker) {
    Batch *batch = worker->batch;
    Workspace *space = &worker->space;
    (batch->second ? predict : project)(batch->network, space, worker->grouped);
    for (ptrdiff_t i = 0; i < worker->grouped; i++)
        copy(rows_of(batch->out, worker->group[i], 1),
             rows_of(batch->second ? space->logits : space->vectors, i, 1));
    worker->grouped = 0;
    for (int side = 0; side < 2 && batch->attention->data; side++) {
        Matrix found = space->texts[side].attention, *out = batch->attention + side;
        copy(*out = (Matrix){out->data, found.rows, found.columns, found.columns}, found);
    }
}

static bool run_rows(Worker *worker) {
    Batch *batch = worker->batch;
    while (!batch->lacks_memory) {
        ptrdiff_t first = atomic_fetch_add(&batch->next, SHARE);
        if (first >= batch->count) break;
        for (ptrdiff_t row = first; row < lesser(first + SHARE, batch->count); row++) {
            if (!(batch->second ? run_pair : run_text)(worker, row, worker->grouped)) return false;
            worker->group[worker->grouped++] = row;
            if (worker->grouped == GROUP) finish_group(worker);
        }
    }
    if (worker->grouped) finish_group(worker);
    return true;
}

static void *work(void *shared) {
    Batch *batch = shared;
    Worker worker = {.batch = batch, .space.group_size = lesser(batch->count, GROUP)};
#ifdef __x86_64__
    /* Some CPUs take a hundred times as long over a denormal, and attention makes many. */
    unsigned callers_mode = _mm_getcsr();
    _mm_setcsr(callers_mode | DENORMALS_AS_ZERO);
#endif
    if (!run_rows(&worker)) batch->lacks_memory = true;
#ifdef __x86_64__
    _mm_setcsr(callers_mode);
#endif
    workspace_free(&worker.space);
    reader_free(&worker.reader);
    for (int i = 0; i < 2; i++) tokens_free(&worker.sides[i].tokens);
    batch->tokens += worker.tokens;
    batch->unknown += worker.unknown;
    batch->truncated += worker.truncated;
    return NULL;
}

/* Linux may queue a new thread behind the one that made it, for longer than a batch takes. So it
   starts on another CPU, and is then free to move. */
static bool start_helper(pthread_t *helper, Batch *batch) {
#ifdef __GLIBC__
    cpu_set_t allowed, others;
    pthread_attr_t attributes;
    int own = sched_getcpu();
    if (own >= 0 && !sched_getaffinity(0, sizeof allowed, &allowed) && CPU_COUNT(&allowed) > 1 &&
        !pthread_attr_init(&attributes)) {
        others = allowed;
        CPU_CLR(own, &others);
        pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
        bool has_started = !pthread_create(helper, &attributes, work, batch);
        pthread_attr_destroy(&attributes);
        if (has_started) return pthread_setaffinity_np(*helper, sizeof allowed, &allowed), true;
    }
#endif
    return !pthread_create(helper, NULL, work, batch);
}

bool batch_run(Batch *batch, ptrdiff_t threads) {
    pthread_t helpers[MOST_THREADS];
    ptrdiff_t started = 0;
    /* If the system refuses a thread, the others do its share. */
    threads = lesser(lesser(threads, MOST_THREADS), batch->count / LEAST_ROWS_A_THREAD);
    while (started + 1 < threads && start_helper(helpers + started, batch)) started++;
    work(batch);
    while (started) pthread_join(helpers[--started], NULL);
    return !batch->lacks_memory;
}
