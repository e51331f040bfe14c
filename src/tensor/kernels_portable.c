/* The kernels for any processor: 16-byte vectors, which every 64-bit one has. */
#include "tensor/kernels.h"

#define VECTOR_BYTES 16
#define KERNEL_TARGET
#include "tensor/kernels.inc"

const struct kernels portable_kernels = {"portable", skim, screen};
