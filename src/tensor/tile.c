#include "tensor/tile.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"

/* The axis that varies `step`th fastest. */
static unsigned axis_at(const struct tile *tile, bool is_column_major, unsigned step)
{
    return is_column_major ? step : tile->rank - 1 - step;
}

/* Lengthens the tile's runs in one order, until it has about `most_elements`. */
static void grow(struct tile *tile, bool is_column_major, size_t most_elements)
{
    for (unsigned step = 0; step < tile->rank; step++) {
        const unsigned axis = axis_at(tile, is_column_major, step);
        const size_t across = tile->elements / tile->extent[axis];
        tile->extent[axis] = MIN(tile->shape[axis], most_elements / across);
        tile->elements = across * tile->extent[axis];
        if (tile->extent[axis] < tile->shape[axis])
            return;
    }
}

void tile_first(const struct tensor *tensor, size_t most_elements, struct tile *first)
{
    *first = (struct tile){.elements = 1};
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] > 1) {
            first->shape[first->rank] = tensor->shape[axis];
            first->extent[first->rank++] = 1;
        }
    }
    grow(first, true, (size_t)sqrt((double)most_elements));
    grow(first, false, most_elements);
    grow(first, true, most_elements);
}

static uint64_t tiles_along(const struct tile *first, unsigned axis)
{
    return (first->shape[axis] - 1) / first->extent[axis] + 1;
}

uint64_t tile_count(const struct tile *first)
{
    uint64_t count = 1;
    for (unsigned axis = 0; axis < first->rank; axis++)
        count *= tiles_along(first, axis);
    return count;
}

void tile_numbered(const struct tile *first, uint64_t number, struct tile *tile)
{
    *tile = *first;
    tile->elements = 1;
    for (unsigned axis = first->rank; axis--; number /= tiles_along(first, axis)) {
        tile->origin[axis] = number % tiles_along(first, axis) * first->extent[axis];
        tile->extent[axis] = MIN(first->extent[axis], first->shape[axis] - tile->origin[axis]);
        tile->elements *= tile->extent[axis];
    }
}

size_t tile_run_length(const struct tile *tile, bool is_column_major)
{
    size_t length = 1;
    for (unsigned step = 0; step < tile->rank; step++) {
        const unsigned axis = axis_at(tile, is_column_major, step);
        length *= tile->extent[axis];
        if (tile->extent[axis] < tile->shape[axis])
            break;
    }
    return length;
}

uint64_t tile_position(const struct tile *tile, bool is_column_major, uint64_t local)
{
    uint64_t position = 0, stride = 1;
    for (unsigned step = 0; step < tile->rank; step++) {
        const unsigned axis = axis_at(tile, is_column_major, step);
        position += (tile->origin[axis] + local % tile->extent[axis]) * stride;
        local /= tile->extent[axis];
        stride *= tile->shape[axis];
    }
    return position;
}

/* The first and last axes at one index of the others. The strides are in bytes. */
struct plane {
    size_t rows, columns, from_stride, to_stride;
};

/* In narrow bands, so that the lines being gathered from stay in the cache. */
static inline __attribute__((always_inline)) void transpose_sized(struct plane plane, size_t bytes,
                                                                  const uint8_t *from, uint8_t *to)
{
    enum { BAND = 8, BAND_ROWS = 64 };
    for (size_t top = 0; top < plane.rows; top += BAND_ROWS) {
        for (size_t left = 0; left < plane.columns; left += BAND) {
            const size_t right = MIN(left + BAND, plane.columns);
            for (size_t row = top; row < MIN(top + BAND_ROWS, plane.rows); row++) {
                for (size_t column = left; column < right; column++)
                    memcpy(to + row * plane.to_stride + column * bytes,
                           from + column * plane.from_stride + row * bytes, bytes);
            }
        }
    }
}

/* Constant widths turn each copy into one instruction. */
static void transpose_plane(struct plane plane, size_t bytes, const uint8_t *from, uint8_t *to)
{
    if (bytes == 1)
        transpose_sized(plane, 1, from, to);
    else if (bytes == 2)
        transpose_sized(plane, 2, from, to);
    else if (bytes == 4)
        transpose_sized(plane, 4, from, to);
    else if (bytes == 8)
        transpose_sized(plane, 8, from, to);
    else
        transpose_sized(plane, bytes, from, to);
}

void tile_transpose(const struct tile *tile, size_t element_bytes, const uint8_t *from, uint8_t *to)
{
    const unsigned last = tile->rank - 1;
    const size_t rows = tile->extent[0], columns = tile->extent[last];
    const size_t planes = tile->elements / rows / columns;
    const struct plane plane = {rows, columns, planes * rows * element_bytes,
                                planes * columns * element_bytes};
    for (size_t from_plane = 0; from_plane < planes; from_plane++) {
        size_t to_plane = 0, rest = from_plane;
        for (unsigned axis = 1; axis < last; rest /= tile->extent[axis++])
            to_plane = to_plane * tile->extent[axis] + rest % tile->extent[axis];
        transpose_plane(plane, element_bytes, from + from_plane * rows * element_bytes,
                        to + to_plane * columns * element_bytes);
    }
}
