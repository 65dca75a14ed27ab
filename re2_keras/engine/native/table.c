#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

static ptrdiff_t row_bytes(const Table *table) {
    return table->bias.columns * (ptrdiff_t)(table->is_bfloat16 ? sizeof(Bfloat16) : sizeof(float));
}

bool table_allocate(Table *table, ptrdiff_t vocabulary_size, size_t bytes) {
    table->capacity = lesser((ptrdiff_t)bytes / row_bytes(table) + 1, vocabulary_size);
    /* The system gives a page only when it is first written. */
    size_t size = ((size_t)(table->capacity * row_bytes(table)) / HUGE_PAGE + 1) * HUGE_PAGE;
    table->rows = aligned_alloc(HUGE_PAGE, size);
#ifdef MADV_HUGEPAGE
    if (table->rows) madvise(table->rows, size, MADV_HUGEPAGE);
#endif
    table->places = calloc((size_t)vocabulary_size, sizeof *table->places);
    return table->rows && table->places;
}

void table_free(Table *table) {
    free(table->rows);
    free(table->places);
}

/* Leaves them in the row's first half. */
static void round_to_bfloat16(char *row, ptrdiff_t count) {
    for (ptrdiff_t first = 0; first < count; first += PADDING) {
        uint32_t bits[PADDING];
        Bfloat16 halves[PADDING];
        memcpy(bits, row + first * (ptrdiff_t)sizeof *bits, sizeof bits);
        for (int i = 0; i < PADDING; i++) halves[i] = (Bfloat16)((bits[i] + 0x8000) >> 16);
        memcpy(row + first * (ptrdiff_t)sizeof *halves, halves, sizeof halves);
    }
}

static void keep(Table *table, int32_t id, const void *row) {
    if (table->places[id] || table->used >= table->capacity) return;
    ptrdiff_t place = table->used++;
    if (place >= table->capacity) return;
    memcpy(table->rows + place * row_bytes(table), row, (size_t)row_bytes(table));
    table->places[id] = (int32_t)place + 1;
}

/* In a block that reads no embedding, all the tokens share one row. */
static int32_t key_of(const int32_t *ids, ptrdiff_t i, Matrix embedded) {
    return embedded.columns ? ids[i] : 0;
}

void table_look_up(Table *table, const int32_t *ids, Matrix embedded, Matrix gathered, Matrix spare,
                   const void **found) {
    ptrdiff_t missing = 0;
    for (ptrdiff_t i = 0; i < embedded.rows; i++) {
        int32_t place = table->places[key_of(ids, i, embedded)];
        if (place) {
            prefetch(found[i] = table->rows + (place - 1) * row_bytes(table), row_bytes(table));
            continue;
        }
        copy(rows_of(gathered, missing, 1), rows_of(embedded, i, 1));
        found[i] = row_of(spare, missing++);
    }
    if (!missing) return;
    table->apply(spare, repeated(table->bias), (Lookups){0},
                 shaped(gathered, missing, embedded.columns), table->kernel, LINEAR);
    for (ptrdiff_t i = 0, next = 0; next < missing; i++) {
        if (found[i] != row_of(spare, next)) continue;
        char *row = (char *)row_of(spare, next++);
        if (table->is_bfloat16) round_to_bfloat16(row, table->bias.columns);
        keep(table, key_of(ids, i, embedded), row);
    }
}
