/* The inner loops of a comparison, built once for each set of vector instructions. */
#ifndef ASSAY_TENSOR_KERNELS_H
#define ASSAY_TENSOR_KERNELS_H

#include "tensor/tally.h"

/* Small enough for both sides, as doubles, to stay in the first-level cache. */
#define SCREEN_ELEMENTS 512

/* The totals of a block of real elements, in double precision. */
struct screen {
    uint64_t differing, beyond_bounds, zero_reference_errors;
    double squared_error; /* not finite if any element is something that a double can't measure */
    double max_error, max_relative_error, peak;
};

enum { SKIM_DIFFERENT = 1, SKIM_NOT_FINITE = 2 };

struct kernels {
    const char *name;
    /* Gives SKIM_ flags; SKIM_NOT_FINITE is about the reference. */
    unsigned (*skim)(const struct gauge *gauge, const uint8_t *reference, const uint8_t *candidate,
                     size_t size);
    struct screen (*screen)(const struct gauge *gauge, const uint8_t *reference,
                            const uint8_t *candidate, size_t count);
};

extern const struct kernels portable_kernels;

/* The fastest that this processor runs, unless ASSAY_VECTORS is "portable". */
const struct kernels *kernels_best(void);

#endif
