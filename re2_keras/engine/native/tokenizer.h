/* The steps of `re2_keras/text/rules.py`. Tables say all that differs between their versions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "words.h"

enum { CODE_POINTS = 0x110000, LONGEST_WORD = 100, FOLDED_LENGTH_BITS = 8 };

/* A SPELLED_SPACE is one that the vocabulary has, as bert-base-chinese has U+2028. Under version 1
   it is a letter, but still a space after a word that is unknown, full or a character alone. */
typedef enum { UNREADABLE, SPACE, DROPPED, ALONE, JOINING, SPELLED_SPACE } Kind;

/* A text can be tokenised in parts. A part may end before a BREAK or a BLANK, and after one that
   is followed by anything but a TIED byte, such as an accent's. */
typedef enum { TIED, ALPHANUMERIC, BREAK, BLANK } Edge;

typedef struct {
    uint64_t hash;
    uint32_t start;
    unsigned id : 24; /* 0 in a free slot: padding is never matched */
    unsigned length : 7, is_plain : 1;
} Piece;

typedef struct {
    /* For each code point: its Kind; its combining class; and 0 to keep it, or else the start of
       its replacement in `folded`, above FOLDED_LENGTH_BITS of that replacement's length. */
    const uint8_t *kinds, *classes;
    const uint32_t *folding, *folded;
    /* The pieces' code points, end to end, and a hash table of them. */
    const uint32_t *letters;
    Piece *pieces;
    size_t mask, longest_piece;
    int32_t size, unknown_id;
    size_t max_length, most_bytes;
    /* Whether a word of over LONGEST_WORD characters is split. If not, one of more bytes than that
       is unknown. */
    bool splits_long_words;
    uint8_t edges[UINT8_MAX + 1]; /* for each byte, its Edge */
    KeptWord *words;
    void *word_memory;
} Tokenizer;

/* Characters of the text as it was given, from `start` up to `end`. */
typedef struct {
    uint32_t start, end;
} Span;

/* All of a text's ids, even beyond `max_length`, in memory that the next text reuses. */
typedef struct {
    int32_t *ids;
    Span *spans;
    /* The folded characters at hand, and where each came from. */
    uint32_t *characters;
    Span *origins;
    size_t count, capacity;
} Tokens;

/* Each returns false for lack of memory. */
bool tokenizer_index(Tokenizer *, const uint32_t *lengths);
bool tokenize(const Tokenizer *, const char *utf8, size_t bytes, Tokens *);
bool tokens_reserve(Tokens *, size_t capacity);
void tokens_free(Tokens *);
void tokenizer_free(Tokenizer *);
