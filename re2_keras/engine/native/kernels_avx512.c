#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define LANES 16
#define TILE_VECTORS 4
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define LESSER _mm512_min_ps
#define GREATER _mm512_max_ps
#include <immintrin.h>

#include "kernels.inc"

static bool runs_here(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
}

const Kernels avx512_kernels = KERNELS("avx512");
#endif
