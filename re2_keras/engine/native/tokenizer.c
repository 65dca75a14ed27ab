#include "tokenizer.h"

#include <stdlib.h>
#include <string.h>

/* Half a surrogate pair is in no table and no piece, so it stands for a character cut in two. */
enum { CUT_OFF = 0xD800, SUFFIX_LENGTH = 2 };
enum { WORDS_AHEAD = 64 };

static uint64_t hash_with(uint64_t hash, uint32_t code) { return hash * 131 + code; }

/* No two plain pieces of one length have the same hash, so their letters need not be fetched. */
static bool is_plain(const uint32_t *letters, size_t length, size_t prefix) {
    uint32_t bits = 0;
    for (size_t i = 0; i < length; i++) bits |= letters[i];
    return bits < 128 && prefix + length <= 9; /* 131^9 < 2^64 */
}

static size_t slot_of(const Tokenizer *tokenizer, uint64_t hash) {
    return (size_t)(hash * 0x9E3779B97F4A7C15u >> 32) & tokenizer->mask;
}

static Edge edge_of(const Tokenizer *tokenizer, uint8_t byte) {
    uint32_t entry = tokenizer->folding[byte];
    if (leading_alphanumerics(byte)) return ALPHANUMERIC;
    if (byte >= 0x80 || (entry && entry % (1 << FOLDED_LENGTH_BITS) != 1)) return TIED;
    Kind kind = tokenizer->kinds[entry ? tokenizer->folded[entry >> FOLDED_LENGTH_BITS] : byte];
    return kind == SPACE ? BLANK : kind == ALONE || kind == UNREADABLE ? BREAK : TIED;
}

bool tokenizer_index(Tokenizer *tokenizer, const uint32_t *lengths) {
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        tokenizer->edges[byte] = edge_of(tokenizer, (uint8_t)byte);
    /* Aligned by hand, since `calloc` takes no page until it is written. */
    tokenizer->word_memory = calloc((1 << WORD_PLACE_BITS) + 2, sizeof(KeptWord));
    if (!tokenizer->word_memory) return false;
    tokenizer->words = (KeptWord *)(((uintptr_t)tokenizer->word_memory + 63) / 64 * 64);

    size_t slots = 4;
    while (slots < 2 * (size_t)tokenizer->size) slots *= 2;
    if (!(tokenizer->pieces = calloc(slots, sizeof(Piece)))) return false;
    tokenizer->mask = slots - 1;
    uint32_t start = lengths[0];
    for (int32_t id = 1; id < tokenizer->size; start += lengths[id++]) {
        const uint32_t *letters = tokenizer->letters + start, length = lengths[id];
        if (length > SUFFIX_LENGTH + LONGEST_WORD) continue;
        Piece piece = {0, start, (unsigned)id, length, is_plain(letters, length, 0)};
        for (uint32_t i = 0; i < length; i++) piece.hash = hash_with(piece.hash, letters[i]);
        size_t slot = slot_of(tokenizer, piece.hash);
        while (tokenizer->pieces[slot].id) slot = (slot + 1) & tokenizer->mask;
        tokenizer->pieces[slot] = piece;
        if (length > tokenizer->longest_piece) tokenizer->longest_piece = length;
    }
    return true;
}

void tokenizer_free(Tokenizer *tokenizer) {
    free(tokenizer->pieces);
    free(tokenizer->word_memory);
}

/* If there is no more memory, `memory` stays as it was, and `fails` is set. */
static void *resized(void *memory, size_t bytes, bool *fails) {
    void *moved = realloc(memory, bytes);
    *fails |= !moved;
    return moved ? moved : memory;
}

bool tokens_reserve(Tokens *tokens, size_t capacity) {
    if (capacity < tokens->capacity) return true;
    capacity += capacity / 2 + 1;
    bool fails = false;
    tokens->ids = resized(tokens->ids, capacity * sizeof(int32_t), &fails);
    tokens->spans = resized(tokens->spans, capacity * sizeof(Span), &fails);
    tokens->characters = resized(tokens->characters, capacity * sizeof(uint32_t), &fails);
    tokens->origins = resized(tokens->origins, capacity * sizeof(Span), &fails);
    if (!fails) tokens->capacity = capacity;
    return !fails;
}

void tokens_free(Tokens *tokens) {
    free(tokens->ids);
    free(tokens->spans);
    free(tokens->characters);
    free(tokens->origins);
}

static uint32_t next_character(const uint8_t **position, const uint8_t *end) {
    uint32_t code = *(*position)++;
    if (code < 0x80) return code;
    int following = code < 0xE0 ? 1 : code < 0xF0 ? 2 : 3;
    for (code &= 0x3Fu >> following; following && *position < end; following--)
        code = code << 6 | (*(*position)++ & 0x3F);
    return following || code >= CODE_POINTS ? CUT_OFF : code;
}

/* What is left to read of a text. */
typedef struct {
    const uint8_t *next, *end;
    uint32_t place; /* of `next`, in characters */
} Cursor;

/* No character gives more than one id, and a kept word is written as WORD_PIECES. */
static bool reserve_ahead(Tokens *tokens, const Cursor *cursor, size_t folded) {
    size_t needed = tokens->count + folded + (size_t)(cursor->end - cursor->next) + WORD_PIECES;
    return needed < tokens->capacity || tokens_reserve(tokens, needed);
}

/* Fills `tokens->characters`, and returns how many they are, or -1 for lack of memory. */
static ptrdiff_t fold(const Tokenizer *tokenizer, Cursor *cursor, const uint8_t *end,
                      Tokens *tokens) {
    size_t count = 0;
    while (cursor->next < end) {
        uint32_t place = cursor->place++;
        uint32_t code = next_character(&cursor->next, end), entry = tokenizer->folding[code];
        const uint32_t *folded = entry ? tokenizer->folded + (entry >> FOLDED_LENGTH_BITS) : &code;
        size_t length = entry ? entry & ((1 << FOLDED_LENGTH_BITS) - 1) : 1;
        if (!reserve_ahead(tokens, cursor, count + length)) return -1;
        if (!length && count) tokens->origins[count - 1].end = place + 1;
        for (size_t i = 0; i < length; i++, count++) {
            tokens->characters[count] = folded[i];
            tokens->origins[count] = (Span){place, place + 1};
        }
    }
    return (ptrdiff_t)count;
}

/* One pass for each class in a run, so that the time stays linear however long the run is. */
static void sort_marks(const uint8_t *classes, uint32_t *text, size_t count, uint32_t *spare) {
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && classes[text[end]];) end++;
        if (end - first < 2) continue;
        size_t sorted = 0;
        for (int current = 0, next; sorted < end - first; current = next) {
            next = UINT8_MAX;
            for (size_t i = first; i < end; i++) {
                int own = classes[text[i]];
                if (own == current) spare[sorted++] = text[i];
                if (own > current && own < next) next = own;
            }
        }
        memcpy(text + first, spare, sorted * sizeof *text);
    }
}

static int32_t find(const Tokenizer *tokenizer, uint64_t hash, size_t prefix, const uint32_t *word,
                    size_t length) {
    for (size_t slot = slot_of(tokenizer, hash);; slot = (slot + 1) & tokenizer->mask) {
        Piece piece = tokenizer->pieces[slot];
        if (!piece.id) return 0;
        if (piece.hash != hash || piece.length != prefix + length) continue;
        const uint32_t *letters = tokenizer->letters + piece.start;
        if (piece.is_plain ? is_plain(word, length, prefix)
                           : (!prefix || (letters[0] == '#' && letters[1] == '#')) &&
                                 !memcmp(letters + prefix, word, length * sizeof *word))
            return piece.id;
    }
}

static void append(Tokens *tokens, int32_t id, uint32_t start, uint32_t end) {
    tokens->ids[tokens->count] = id;
    tokens->spans[tokens->count++] = (Span){start, end};
}

/* WordPiece. Appends ids until no piece matches, and returns how many characters they spell. */
static size_t match(const Tokenizer *tokenizer, const uint32_t *word, size_t length,
                    Tokens *tokens) {
    const Span *origins = tokens->origins + (word - tokens->characters);
    size_t done = 0;
    while (done < length) {
        uint64_t hashes[LONGEST_WORD + 1];
        hashes[0] = done ? hash_with('#', '#') : 0;
        size_t size = length - done, prefix = done ? SUFFIX_LENGTH : 0;
        if (size > tokenizer->longest_piece) size = tokenizer->longest_piece;
        for (size_t i = 0; i < size; i++) {
            hashes[i + 1] = hash_with(hashes[i], word[done + i]);
            __builtin_prefetch(tokenizer->pieces + slot_of(tokenizer, hashes[i + 1]));
        }
        int32_t id = 0;
        while (size && !(id = find(tokenizer, hashes[size], prefix, word + done, size))) size--;
        if (!id) break;
        append(tokens, id, origins[done].start, origins[done + size - 1].end);
        done += size;
    }
    return done;
}

/* Appends the ids of the word that starts `text`, and returns how many characters it took. */
static size_t read_word(const Tokenizer *tokenizer, const uint32_t *text, size_t length,
                        Tokens *tokens) {
    const uint8_t *kinds = tokenizer->kinds;
    bool joins = kinds[*text] >= JOINING, counts_bytes = !tokenizer->splits_long_words;
    size_t size = !joins, before = tokens->count;
    for (size_t used = 0; joins && size < length && kinds[text[size]] >= JOINING; size++) {
        uint32_t code = counts_bytes ? text[size] : 0;
        if ((used += 1u + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)) > LONGEST_WORD)
            break;
    }
    bool is_too_long = joins && counts_bytes && size < length && kinds[text[size]] == JOINING;
    size_t spelled = kinds[*text] == UNREADABLE ? 0 : match(tokenizer, text, size, tokens);
    if (spelled < size || is_too_long) {
        tokens->count = before;
        if (joins && counts_bytes)
            for (size = spelled; size < length && kinds[text[size]] == JOINING;) size++;
        const Span *origins = tokens->origins + (text - tokens->characters);
        append(tokens, tokenizer->unknown_id, origins->start, origins[size - 1].end);
    }
    return size + (size < length && kinds[text[size]] == SPELLED_SPACE);
}

/* All the steps, for the part up to `end`. */
static bool read_part(const Tokenizer *tokenizer, Cursor *cursor, const uint8_t *end,
                      Tokens *tokens) {
    ptrdiff_t folded = fold(tokenizer, cursor, end, tokens);
    if (folded < 0) return false;
    uint32_t *text = tokens->characters;
    const uint8_t *kinds = tokenizer->kinds;
    sort_marks(tokenizer->classes, text, (size_t)folded, (uint32_t *)tokens->ids + tokens->count);

    size_t length = 0;
    for (ptrdiff_t i = 0; i < folded; i++) {
        if (kinds[text[i]] == DROPPED) {
            if (length) tokens->origins[length - 1].end = tokens->origins[i].end;
            continue;
        }
        tokens->origins[length] = tokens->origins[i];
        text[length++] = text[i];
    }
    for (size_t i = 0; i < length;)
        i += kinds[text[i]] == SPACE ? 1 : read_word(tokenizer, text + i, length - i, tokens);
    return true;
}

static const uint8_t *next_blank(const Tokenizer *tokenizer, const Cursor *cursor) {
    const uint8_t *next = cursor->next;
    while (next < cursor->end && tokenizer->edges[*next] != BLANK) next++;
    return next;
}

static bool read_and_keep(const Tokenizer *tokenizer, Cursor *cursor, Word word, Tokens *tokens) {
    size_t first = tokens->count;
    uint32_t place = cursor->place, pieces[WORD_PIECES] = {0};
    if (!read_part(tokenizer, cursor, cursor->next + word.length, tokens)) return false;
    size_t count = tokens->count - first;
    if (!count || count > WORD_PIECES) return true;
    for (size_t i = 0; i < count; i++) {
        Span span = tokens->spans[first + i];
        pieces[i] = (uint32_t)tokens->ids[first + i] << 8 | (span.start - place) << 4 |
                    (span.end - place);
    }
    keep_word(tokenizer->words, word, pieces, count);
    return true;
}

/* Returns false if the word, which starts at the character `place`, was not kept. */
static bool append_kept(const Tokenizer *tokenizer, Word word, uint32_t place, Tokens *tokens) {
    typedef uint32_t Four __attribute__((vector_size(4 * WORD_PIECES), aligned(4), may_alias));
    const uint32_t *found;
    unsigned count = find_word(tokenizer->words, word, &found);
    if (!count) return false;
    Four pieces = *(const Four *)found, *spans = (Four *)(tokens->spans + tokens->count);
    Four starts = place + (pieces >> 4 & 15), ends = place + (pieces & 15);
    *(Four *)(tokens->ids + tokens->count) = pieces >> 8;
    spans[0] = __builtin_shufflevector(starts, ends, 0, 4, 1, 5);
    spans[1] = __builtin_shufflevector(starts, ends, 2, 6, 3, 7);
    tokens->count += count;
    return true;
}

/* Words that can be kept, found before any is looked up, so that their places are fetched ahead. */
typedef struct {
    Word words[WORDS_AHEAD];
    const uint8_t *starts[WORDS_AHEAD], *end;
    int count;
} Run;

static void find_run(const Tokenizer *tokenizer, const Cursor *cursor, Run *run) {
    const uint8_t *edges = tokenizer->edges, *next = cursor->next, *end = cursor->end;
    int count = 0;
    for (uint8_t last[WORD_BYTES + 1]; next < end && count < WORDS_AHEAD;) {
        const uint8_t *text = next;
        if (edges[*text] == TIED) break;
        if (edges[*text] == BLANK) {
            next++;
            continue;
        }
        if (end - next <= WORD_BYTES)
            text = memcpy(memset(last, ' ', sizeof last), next, (size_t)(end - next));
        Word word = word_at(text);
        if (word.length == WORD_BYTES || edges[text[word.length]] == TIED) break;
        __builtin_prefetch(place_of(tokenizer->words, word, 0));
        run->words[count] = word, run->starts[count++] = next;
        next += word.length + ((text[word.length] == ' ') & (word.length < end - next));
    }
    run->count = count, run->end = next;
}

/* Over ASCII, where a byte is a character. */
static void move_to(Cursor *cursor, const uint8_t *next) {
    cursor->place += (uint32_t)(next - cursor->next);
    cursor->next = next;
}

bool tokenize(const Tokenizer *tokenizer, const char *utf8, size_t bytes, Tokens *tokens) {
    if (bytes > tokenizer->most_bytes) bytes = tokenizer->most_bytes;
    Cursor cursor = {(const uint8_t *)utf8, (const uint8_t *)utf8 + bytes, 0};
    tokens->count = 0;
    if (!reserve_ahead(tokens, &cursor, 0)) return false;
    for (Run run; cursor.next < cursor.end;) {
        find_run(tokenizer, &cursor, &run);
        for (int i = 0; i < run.count; i++) {
            move_to(&cursor, run.starts[i]);
            if (!append_kept(tokenizer, run.words[i], cursor.place, tokens) &&
                !read_and_keep(tokenizer, &cursor, run.words[i], tokens))
                return false;
        }
        move_to(&cursor, run.end);
        if (run.count < WORDS_AHEAD &&
            !read_part(tokenizer, &cursor, next_blank(tokenizer, &cursor), tokens))
            return false;
    }
    return true;
}
