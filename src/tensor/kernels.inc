/*
 * The kernels' one source, in the compiler's vector extensions. Its includer defines VECTOR_BYTES
 * and KERNEL_TARGET. The plain loops have constant widths and no branches, so they vectorise too.
 */
#include <math.h>
#include <string.h>

#include "base/macros.h"

#define KERNEL KERNEL_TARGET static
#define INLINE KERNEL_TARGET static inline __attribute__((always_inline))

typedef double reals __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));

enum { LANES = VECTOR_BYTES / sizeof(double), SCREEN_VECTORS = SCREEN_ELEMENTS / LANES };

union real_block {
    double values[SCREEN_ELEMENTS];
    reals vectors[SCREEN_VECTORS];
};

union mask_block {
    uint64_t values[SCREEN_ELEMENTS];
    words vectors[SCREEN_VECTORS];
};

/* Runs a statement with `code` as the type of an unsigned integer of `bytes`. */
#define WITH_CODE_TYPE(bytes, ...) \
    if ((bytes) == 1) {            \
        typedef uint8_t code;      \
        __VA_ARGS__                \
    } else if ((bytes) == 2) {     \
        typedef uint16_t code;     \
        __VA_ARGS__                \
    } else if ((bytes) == 4) {     \
        typedef uint32_t code;     \
        __VA_ARGS__                \
    } else {                       \
        typedef uint64_t code;     \
        __VA_ARGS__                \
    }

/* Item `i` of an array that may start anywhere. */
#define ITEM(type, bytes, i) \
    (((const struct __attribute__((packed, may_alias)) { type value; } *)(bytes))[i].value)

KERNEL unsigned skim(const struct gauge *gauge, const uint8_t *reference, const uint8_t *candidate,
                     size_t size)
{
    const unsigned part_bits = 8 * (unsigned)dtype_part_bytes(gauge->dtype);
    const uint64_t lowest = UINT64_MAX / (UINT64_MAX >> (64 - part_bits));
    const uint64_t mask = gauge->special.mask * lowest, pattern = gauge->special.pattern * lowest;
    words different = {0}, special = {0};
    for (size_t at = 0; at < size; at += sizeof(words)) {
        words a, b;
        if (__builtin_expect(size - at >= sizeof(words), true)) {
            memcpy(&a, reference + at, sizeof a);
            memcpy(&b, candidate + at, sizeof b);
        } else {
            words tails[2] = {{0}};
            memcpy(&tails[0], reference + at, size - at);
            memcpy(&tails[1], candidate + at, size - at);
            a = tails[0];
            b = tails[1];
        }
        different |= a ^ b;
        /* A special code leaves a zero part here, and only zero borrows from its clear top bit. */
        const words rest = (a & mask) ^ pattern;
        special |= (rest - lowest) & ~rest;
    }
    unsigned flags = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        flags |= different[lane] ? SKIM_DIFFERENT : 0;
        flags |= special[lane] & lowest << (part_bits - 1) ? SKIM_NOT_FINITE : 0;
    }
    return flags;
}

INLINE float float_of_bits(uint32_t bits)
{
    return (union {
               uint32_t bits;
               float value;
           }){bits}
        .value;
}

/* Makes no subnormal float on the way: those are slow. Infinities become NaNs. */
INLINE float half_value(uint32_t code)
{
    const uint32_t magnitude = code & 0x7fff, is_subnormal = -(uint32_t)(magnitude < 0x400);
    const uint32_t sign = (code & 0x8000) << 16, smallest_normal = 113U << 23;
    const uint32_t bits = ((magnitude << 13) + (112U << 23) + (is_subnormal & 1U << 23)) |
                          -(uint32_t)(magnitude >= 0x7c00);
    return float_of_bits(bits | sign) - float_of_bits((is_subnormal & smallest_normal) | sign);
}

/* Exact for an integer within 2^51 of zero, and NaN for any other. */
INLINE double small_integer_value(uint64_t code, uint64_t offset)
{
    const uint64_t shifted = code + offset, two_to_52 = UINT64_C(0x433) << 52;
    const uint64_t bits = shifted | two_to_52 | -(uint64_t)(shifted >> 52 != 0);
    return (union {
               uint64_t bits;
               double value;
           }){bits}
               .value -
           (0x1p52 + (double)offset);
}

#define WIDEN(...)                     \
    for (size_t i = 0; i < count; i++) \
    values[i] = (__VA_ARGS__)

INLINE void widen_integers(const struct dtype *dtype, const uint8_t *restrict elements,
                           size_t count, double *restrict values)
{
    /* Flipping the sign bit makes any integer unsigned, and raises it by that bit's worth. */
    const uint64_t sign = dtype_sign_bit(dtype);
    const int32_t narrow_sign = (int32_t)(sign & 0xffff);
    if (dtype->bits == 8)
        WIDEN((elements[i] ^ narrow_sign) - narrow_sign);
    else if (dtype->bits == 16)
        WIDEN((ITEM(uint16_t, elements, i) ^ narrow_sign) - narrow_sign);
    else if (dtype->bits == 32 && sign)
        WIDEN(ITEM(int32_t, elements, i));
    else if (dtype->bits == 32)
        WIDEN(ITEM(uint32_t, elements, i));
    else if (sign)
        WIDEN(small_integer_value(ITEM(uint64_t, elements, i), UINT64_C(1) << 51));
    else
        WIDEN(small_integer_value(ITEM(uint64_t, elements, i), 0));
}

KERNEL void widen(const struct gauge *gauge, const uint8_t *restrict elements, size_t count,
                  double *restrict values)
{
    const struct dtype *dtype = gauge->dtype;
    if (dtype_is_integer(dtype))
        widen_integers(dtype, elements, count, values);
    else if (dtype->bits <= 8)
        WIDEN(gauge->byte_values[elements[i]]);
    else if (dtype->bits == 16 && dtype->exponent_bits == 5)
        WIDEN(half_value(ITEM(uint16_t, elements, i)));
    else if (dtype->bits == 16)
        WIDEN(float_of_bits((uint32_t)ITEM(uint16_t, elements, i) << 16));
    else if (dtype->bits == 32)
        WIDEN(ITEM(float, elements, i));
    else
        memcpy(values, elements, count * sizeof *values);
    for (size_t i = count; i % LANES; i++)
        values[i] = 0;
}

KERNEL uint64_t count_differing(const uint8_t *a, const uint8_t *b, size_t count, size_t bytes)
{
    uint32_t differing = 0;
    WITH_CODE_TYPE(bytes, {
        for (size_t i = 0; i < count; i++)
            differing += ITEM(code, a, i) != ITEM(code, b, i);
    })
    return differing;
}

/* Marks the pairs that are more steps apart than the tolerance allows, as dtype_steps counts. */
KERNEL void mark_far(const struct gauge *gauge, const uint8_t *restrict a,
                     const uint8_t *restrict b, size_t count, uint64_t *restrict marks)
{
    WITH_CODE_TYPE(dtype_element_bytes(gauge->dtype), {
        const code sign = (code)dtype_sign_bit(gauge->dtype);
        const code mirror = dtype_is_integer(gauge->dtype) ? 0 : sign;
        const code most = (code)MIN(gauge->tolerance.ulp, (code)-1);
        for (size_t i = 0; i < count; i++) {
            const code x = ITEM(code, a, i), y = ITEM(code, b, i);
            const code x_rank = x & mirror ? (code)(2 * sign - x) : (code)(x ^ sign);
            const code y_rank = y & mirror ? (code)(2 * sign - y) : (code)(y ^ sign);
            marks[i] = -(uint64_t)((code)(MAX(x_rank, y_rank) - MIN(x_rank, y_rank)) > most);
        }
    })
    for (size_t i = count; i % LANES; i++)
        marks[i] = 0;
}

INLINE reals magnitude_of(reals values)
{
    return (reals)((words)values & (uint64_t)INT64_MAX);
}

INLINE reals larger(reals a, reals b)
{
#ifdef NATIVE_MAXIMUM
    return NATIVE_MAXIMUM(a, b);
#else
    const words is_a = (words)(a > b);
    return (reals)(((words)a & is_a) | ((words)b & ~is_a));
#endif
}

/* A true comparison is all ones, so subtracting it counts. */
INLINE struct screen measure(const struct tolerance *tolerance, const reals *reference,
                             const reals *candidate, const words *is_far, size_t vectors)
{
    const double absolute = tolerance->absolute, relative = tolerance->relative;
    reals squared = {0}, max_error = {0}, max_relative = {0}, peak = {0};
    words beyond = {0}, from_zero = {0};
    for (size_t i = 0; i < vectors; i++) {
        const reals magnitude = magnitude_of(reference[i]);
        const reals error = magnitude_of(candidate[i] - reference[i]);
        const words is_zero = (words)(magnitude == 0);
        const words is_beyond = (words)(error > absolute + relative * magnitude);
        squared += error * error;
        max_error = larger(error, max_error);
        max_relative = larger((reals)((words)(error / magnitude) & ~is_zero), max_relative);
        peak = larger(magnitude, peak);
        from_zero -= is_zero & (words)(error > 0);
        beyond -= is_far ? is_beyond & is_far[i] : is_beyond;
    }
    struct screen totals = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        totals.squared_error += squared[lane];
        totals.max_error = MAX(totals.max_error, max_error[lane]);
        totals.max_relative_error = MAX(totals.max_relative_error, max_relative[lane]);
        totals.peak = MAX(totals.peak, peak[lane]);
        totals.zero_reference_errors += from_zero[lane];
        totals.beyond_bounds += beyond[lane];
    }
    return totals;
}

KERNEL struct screen screen(const struct gauge *gauge, const uint8_t *reference,
                            const uint8_t *candidate, size_t count)
{
    const size_t vectors = (count + LANES - 1) / LANES;
    union real_block a, b;
    widen(gauge, reference, count, a.values);
    widen(gauge, candidate, count, b.values);
    struct screen totals;
    if (gauge->tolerance.has_ulp) {
        union mask_block is_far;
        mark_far(gauge, reference, candidate, count, is_far.values);
        totals = measure(&gauge->tolerance, a.vectors, b.vectors, is_far.vectors, vectors);
    } else {
        totals = measure(&gauge->tolerance, a.vectors, b.vectors, NULL, vectors);
    }
    totals.differing =
        count_differing(reference, candidate, count, dtype_element_bytes(gauge->dtype));
    return totals;
}
