#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

bool table_allocate(Table *table, ptrdiff_t vocabulary_size, size_t bytes) {
    ptrdiff_t width = table->bias.columns, rows = (ptrdiff_t)(bytes / sizeof(float)) / width;
    if (!table->kernel.rows) return true;
    if (rows > vocabulary_size) rows = vocabulary_size;
    /* The system gives a page only when it is first written. */
    size_t size = ((size_t)(rows * width) * sizeof(float) / HUGE_PAGE + 1) * HUGE_PAGE;
    table->rows = (Matrix){aligned_alloc(HUGE_PAGE, size), rows, width, width};
#ifdef MADV_HUGEPAGE
    if (table->rows.data) madvise(table->rows.data, size, MADV_HUGEPAGE);
#endif
    table->places = calloc((size_t)vocabulary_size, sizeof *table->places);
    return table->rows.data && table->places;
}

void table_free(Table *table) {
    free(table->rows.data);
    free(table->places);
}

static void keep(Table *table, int32_t id, const float *row) {
    if (table->places[id] || table->used >= table->rows.rows) return;
    ptrdiff_t place = table->used++;
    if (place >= table->rows.rows) return;
    memcpy(row_of(table->rows, place), row, (size_t)table->rows.columns * sizeof(float));
    table->places[id] = (int32_t)place + 1;
}

void table_look_up(Table *table, const Kernels *kernels, const int32_t *ids, Matrix embedded,
                   Matrix gathered, Matrix spare, const float **found) {
    ptrdiff_t missing = 0;
    for (ptrdiff_t i = 0; i < embedded.rows; i++) {
        int32_t place = embedded.columns ? table->places[ids[i]] : 0;
        found[i] = place ? row_of(table->rows, place - 1) : table->bias.data;
        if (place) prefetch(found[i], table->rows.columns);
        if (place || !embedded.columns) continue;
        size_t bytes = (size_t)embedded.columns * sizeof(float);
        memcpy(row_of(gathered, missing), row_of(embedded, i), bytes);
        found[i] = row_of(spare, missing++);
    }
    if (!missing) return;
    gathered = columns_of(rows_of(gathered, 0, missing), 0, embedded.columns);
    kernels->multiply(spare, repeated(table->bias), gathered, table->kernel, LINEAR);
    for (ptrdiff_t i = 0, next = 0; next < missing; i++)
        if (found[i] == row_of(spare, next)) keep(table, ids[i], row_of(spare, next++));
}
