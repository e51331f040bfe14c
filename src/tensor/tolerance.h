/* How far a candidate's values may lie from the reference's. */
#ifndef ASSAY_TENSOR_TOLERANCE_H
#define ASSAY_TENSOR_TOLERANCE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * All zeros asks for equal bits. An element passes if it is within `absolute` + `relative` times
 * the reference's magnitude, or within `ulp` steps. `psnr_db` is a further demand on a whole
 * tensor; given alone, it leaves finite elements free.
 */
struct tolerance {
    bool has_absolute, has_relative, has_ulp, has_psnr;
    double absolute, relative, psnr_db;
    uint64_t ulp;
};

static inline bool tolerance_bounds_elements(const struct tolerance *tolerance)
{
    return tolerance->has_absolute || tolerance->has_relative || tolerance->has_ulp;
}

static inline bool tolerance_is_exact(const struct tolerance *tolerance)
{
    return !tolerance_bounds_elements(tolerance) && !tolerance->has_psnr;
}

#endif
