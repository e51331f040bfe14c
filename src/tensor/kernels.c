/* The kernels for AVX2, and the choice between them and the portable ones. */
#include "tensor/kernels.h"

#include <stdlib.h>

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define KERNEL_TARGET __attribute__((target("avx2")))
#define NATIVE_MAXIMUM _mm256_max_pd
#include "tensor/kernels.inc"

static const struct kernels avx2_kernels = {"avx2", skim, screen};
#endif

const struct kernels *kernels_best(void)
{
#ifdef __x86_64__
    const char *choice = getenv("ASSAY_VECTORS");
    if (!(choice && strcmp(choice, "portable") == 0) && __builtin_cpu_supports("avx2"))
        return &avx2_kernels;
#endif
    return &portable_kernels;
}
