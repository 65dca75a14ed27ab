/* What the kernels need of AVX-512, with VNNI and without. */
#pragma once

#include <immintrin.h>
#include <stdbool.h>

#define LANES 16
#define TILE_VECTORS 4
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define LESSER _mm512_min_ps
#define GREATER _mm512_max_ps
#define MULTIPLY_ADD _mm512_fmadd_ps
#define INT8_VECTORS 4
#define FROM_HALVES(halves) _mm512_cvtepu16_epi32((__m256i)(halves))
#define LOW_BYTES(bits) (Bytes) _mm512_cvtepi32_epi8((__m512i)(bits))

static inline bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw");
}
