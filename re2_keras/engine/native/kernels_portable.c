/* The compiler makes SSE2 or NEON of these vectors, or else plain arithmetic. */
#define TARGET
#define LANES 4
#define TILE_VECTORS 2
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#define INT8_ROWS 1
#define INT8_VECTORS 4
#include "kernels.inc"

static bool runs_here(void) { return true; }

const Kernels portable_kernels = KERNELS("portable");
