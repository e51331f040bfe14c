/* An open tensor file and the checked list of what it holds. None of the data is read. */
#ifndef ASSAY_TENSOR_CATALOG_H
#define ASSAY_TENSOR_CATALOG_H

#include "base/array.h"
#include "codec/json.h"
#include "tensor/dtype.h"

#define TENSOR_MAX_RANK 64 /* as in NumPy */
#define TENSOR_MAX_NAME_BYTES 4096

#define REMEDY_DAMAGED "the file is damaged: write or download it again"

enum tensor_format { TENSOR_FORMAT_SAFETENSORS, TENSOR_FORMAT_NPY, TENSOR_FORMAT_NPZ };

struct tensor {
    const char *name;
    const struct dtype *dtype;
    uint64_t *shape;
    uint64_t elements, size_bytes;
    uint64_t offset;         /* in the file: of the data, or of the deflated stream that holds it */
    uint64_t deflated_bytes; /* 0 unless it is compressed */
    uint32_t lead_bytes;     /* what that stream holds before the data */
    uint32_t checksum;       /* the CRC-32 of all that it holds */
    unsigned rank;
    bool is_big_endian;
    bool is_column_major; /* never set where both orders are the same */
};

struct catalog {
    const char *path; /* the caller's */
    int fd;
    uint64_t file_bytes;
    int64_t modified_ns;
    enum tensor_format format;
    ARRAY(struct tensor) tensors; /* in order of name */
    json_t *metadata;             /* an object of strings; NULL if it was too large to keep */
    size_t held_bytes;
};

/* Whether the file starts as one of the formats does. */
bool catalog_recognises(const char *path);

/* Call catalog_close afterwards, also if this fails. */
enum status catalog_open(const char *path, struct catalog *catalog, struct error *error);
void catalog_close(struct catalog *catalog);

const struct tensor *catalog_find(const struct catalog *catalog, const char *name);
const char *catalog_format_name(const struct catalog *catalog);

/* Reads exactly these bytes. Any thread may call it. */
enum status catalog_read(const struct catalog *catalog, uint64_t offset, void *bytes, size_t size,
                         struct error *error);

/* Fails if the file has been written to since it was opened. */
enum status catalog_check_unchanged(const struct catalog *catalog, struct error *error);

#endif
