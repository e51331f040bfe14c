/*
 * Tiles: boxes of a tensor's index space. A tile has long runs of neighbours in both row-major and
 * column-major order, so either layout can be read in bounded memory.
 */
#ifndef ASSAY_TENSOR_TILE_H
#define ASSAY_TENSOR_TILE_H

#include "tensor/catalog.h"

struct tile {
    unsigned rank;
    uint64_t shape[TENSOR_MAX_RANK]; /* the whole tensor's, without its axes of length 1 */
    uint64_t origin[TENSOR_MAX_RANK], extent[TENSOR_MAX_RANK];
    size_t elements;
};

/* The first tile of a column-major tensor. No tile has more than `most_elements`. */
void tile_first(const struct tensor *tensor, size_t most_elements, struct tile *first);

uint64_t tile_count(const struct tile *first);
void tile_numbered(const struct tile *first, uint64_t number, struct tile *tile);

/* How many of a tile's elements lie side by side in a tensor of the given order. */
size_t tile_run_length(const struct tile *tile, bool is_column_major);

/* Where the tile's element number `local` is in the tensor, both counted in the given order. */
uint64_t tile_position(const struct tile *tile, bool is_column_major, uint64_t local);

/* Turns a tile's elements from column-major into row-major order. */
void tile_transpose(const struct tile *tile, size_t element_bytes, const uint8_t *from,
                    uint8_t *to);

#endif
