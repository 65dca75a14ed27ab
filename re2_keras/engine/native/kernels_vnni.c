#ifdef __x86_64__
#include "avx512.h"
#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vnni,fma")))
#define INT8_ROWS 2
#define DOT(sums, inputs, weights)                                                                 \
    _mm512_dpbusd_epi32((__m512i)(sums), (__m512i)(inputs), (__m512i)(weights))
#include "kernels.inc"

static bool runs_here(void) { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

const Kernels vnni_kernels = KERNELS("vnni");
#endif
