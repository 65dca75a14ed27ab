/* The tokens of short ASCII words, kept when a word is first met. No lock, as in `table.h`. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* In real text, the words that come first and take the places are the common ones. */
enum { WORD_BYTES = 16, WORD_PIECES = 4, WORD_PLACE_BITS = 16, WORD_PLACES_TRIED = 4 };

/* A word in lower case, of `length` bytes and then zeros. */
typedef struct {
    uint64_t low, high;
    unsigned length;
} Word;

typedef struct {
    /* Written last, with the number of pieces in its top byte. It is 0 in a free place. */
    _Atomic uint64_t high;
    uint64_t low;
    uint32_t pieces[WORD_PIECES]; /* the id, above four bits each of its start and end */
} KeptWord;

#define EACH_BYTE(byte) (0x0101010101010101u * (byte))

static inline uint64_t little_endian(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? value : __builtin_bswap64(value);
}

/* All ones in the first bytes, for as long as they are ASCII letters or digits. */
static inline uint64_t leading_alphanumerics(uint64_t bytes) {
    /* A sum's top bit tells whether the byte has reached a bound. */
    uint64_t low = bytes & EACH_BYTE(0x7F), lower = low | EACH_BYTE(0x20);
    uint64_t letters = (lower + EACH_BYTE(0x80 - 'a')) & ~(lower + EACH_BYTE(0x7F - 'z'));
    uint64_t digits = (low + EACH_BYTE(0x80 - '0')) & ~(low + EACH_BYTE(0x7F - '9'));
    uint64_t others = (bytes | ~(letters | digits)) & EACH_BYTE(0x80);
    return ((others & -others) >> 7) - 1;
}

static inline unsigned bytes_in(uint64_t mask) {
    return (mask & EACH_BYTE(1)) * EACH_BYTE(1) >> 56;
}

/* The letters and digits that start `text`, or else its first byte. Reads WORD_BYTES. It has no
   branch, since none could be predicted. */
static inline Word word_at(const uint8_t *text) {
    uint64_t low = little_endian(text), high = little_endian(text + 8);
    uint64_t in_low = leading_alphanumerics(low);
    uint64_t in_high = leading_alphanumerics(high) & -(in_low >> 63);
    return (Word){(low | (in_low & EACH_BYTE(0x20))) & (in_low | 0xFF),
                  (high | EACH_BYTE(0x20)) & in_high, bytes_in(in_low | 0xFF) + bytes_in(in_high)};
}

static inline KeptWord *place_of(KeptWord *kept, Word word, unsigned attempt) {
    uint64_t hash = (word.low + word.high * 0xC2B2AE3D27D4EB4Fu) * 0x9E3779B97F4A7C15u;
    return kept + (hash >> (64 - WORD_PLACE_BITS) ^ attempt);
}

/* Returns how many `pieces` a word of under WORD_BYTES has, or 0 if it was not kept. */
static inline unsigned find_word(KeptWord *kept, Word word, const uint32_t **pieces) {
    for (unsigned attempt = 0; attempt < WORD_PLACES_TRIED; attempt++) {
        KeptWord *place = place_of(kept, word, attempt);
        uint64_t high = atomic_load_explicit(&place->high, memory_order_acquire);
        if (high >> 56 && high << 8 == word.high << 8 && place->low == word.low)
            return *pieces = place->pieces, (unsigned)(high >> 56);
        if (!high) break;
    }
    return 0;
}

static inline void keep_word(KeptWord *kept, Word word, const uint32_t pieces[WORD_PIECES],
                             uint64_t count) {
    for (unsigned attempt = 0; attempt < WORD_PLACES_TRIED; attempt++) {
        KeptWord *place = place_of(kept, word, attempt);
        uint64_t unused = 0, claimed = 1;
        if (place->high || !atomic_compare_exchange_strong(&place->high, &unused, claimed))
            continue;
        place->low = word.low;
        memcpy(place->pieces, pieces, sizeof place->pieces);
        atomic_store_explicit(&place->high, word.high | count << 56, memory_order_release);
        return;
    }
}
