#ifdef __x86_64__
#include "avx512.h"
#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,fma")))
#define INT8_ROWS 2
#define PAIRS(inputs, weights) _mm512_maddubs_epi16((__m512i)(inputs), (__m512i)(weights))
#define WIDENED(pairs) _mm512_madd_epi16((__m512i)(pairs), _mm512_set1_epi16(1))
#include "kernels.inc"

static bool runs_here(void) { return has_avx512(); }

const Kernels avx512_kernels = KERNELS("avx512");
#endif
