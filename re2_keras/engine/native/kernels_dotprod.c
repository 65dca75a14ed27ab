/* NEON, with the dot product that most Arm CPUs since 2018 have. */
#ifdef __aarch64__
#include <stdint.h>

#define TARGET
#define LANES 4
#define TILE_VECTORS 4
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#define INT8_ROWS 2
#define INT8_VECTORS 4
#define DOT with_dot_products

typedef int32_t Register __attribute__((vector_size(16)));

/* In assembly, since compilers disagree on how one function may ask for the instruction. */
static inline Register with_dot_products(Register sums, Register inputs, Register weights) {
    __asm__(".arch armv8.2-a+dotprod\n"
            "sdot %0.4s, %1.16b, %2.16b"
            : "+w"(sums)
            : "w"(inputs), "w"(weights));
    return sums;
}

#include "kernels.inc"

#ifdef __linux__
#include <sys/auxv.h>

static bool runs_here(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#elif defined __ARM_FEATURE_DOTPROD || defined __APPLE__
static bool runs_here(void) { return true; }
#else
static bool runs_here(void) { return false; }
#endif

const Kernels dotprod_kernels = KERNELS("dotprod");
#endif
