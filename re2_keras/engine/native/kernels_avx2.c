#ifdef __x86_64__
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define TILE_VECTORS 2
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#define LESSER _mm256_min_ps
#define GREATER _mm256_max_ps
#define MULTIPLY_ADD _mm256_fmadd_ps
#define INT8_ROWS 1
#define INT8_VECTORS 8
#define PAIRS(inputs, weights) _mm256_maddubs_epi16((__m256i)(inputs), (__m256i)(weights))
#define WIDENED(pairs) _mm256_madd_epi16((__m256i)(pairs), _mm256_set1_epi16(1))
#define LOW_BYTES(bits) (Bytes) low_bytes((__m256i)(bits))
#define FROM_HALVES(halves) _mm256_cvtepu16_epi32((__m128i)(halves))
#include <immintrin.h>

static inline TARGET long long low_bytes(__m256i bits) {
    __m256i fours = _mm256_shuffle_epi8(bits, _mm256_set1_epi32(0x0C080400));
    __m128i high = _mm256_extracti128_si256(fours, 1);
    return _mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(fours), high));
}

#include "kernels.inc"

static bool runs_here(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

const Kernels avx2_kernels = KERNELS("avx2");
#endif
