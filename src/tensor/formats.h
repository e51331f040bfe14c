/* What the readers of the three formats share with the catalog. */
#ifndef ASSAY_TENSOR_FORMATS_H
#define ASSAY_TENSOR_FORMATS_H

#include "tensor/catalog.h"

#define SAFETENSORS_MAX_HEADER_BYTES 100000000
#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAX_HEADER_BYTES 65546 /* the most that version 1 can hold */

/* Each fills a catalog whose file is open. */
enum status safetensors_list(struct catalog *catalog, struct error *error);
enum status npy_list(struct catalog *catalog, struct error *error);
enum status npz_list(struct catalog *catalog, struct error *error);

/*
 * Describes the array in a .npy stream of `stream_bytes`, from its first NPY_MAX_HEADER_BYTES or
 * all of it. `tensor` comes with its name and room for any shape; `lead_bytes` gets the header's
 * length.
 */
enum status npy_parse(const struct catalog *catalog, const uint8_t *start, uint64_t stream_bytes,
                      struct tensor *tensor, struct error *error);

/* Works out a tensor's elements and size from its shape and dtype. */
enum status catalog_measure(const struct catalog *catalog, struct tensor *tensor,
                            struct error *error);

/* Adds a copy of a tensor, with its name and shape. */
enum status catalog_add(struct catalog *catalog, const struct tensor *tensor, struct error *error);

/* Fails if two tensors have one name. */
enum status catalog_sort_by_name(struct catalog *catalog, struct error *error);

/* Fails if two tensors share bytes. */
enum status catalog_sort_by_offset(struct catalog *catalog, struct error *error);

#endif
