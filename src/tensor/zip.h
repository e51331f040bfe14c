/*
 * The directory of a zip archive, ZIP64 included. minizip isn't used: Debian 12's misreads the
 * 64-bit sizes of large members, and conda-forge's can't say where a member's data starts.
 */
#ifndef ASSAY_TENSOR_ZIP_H
#define ASSAY_TENSOR_ZIP_H

#include "tensor/catalog.h"

#define ZIP_MEMBER_MAGIC "PK\3\4"
#define ZIP_END_MAGIC "PK\5\6"

enum { ZIP_STORED = 0, ZIP_DEFLATED = 8 };

struct zip_directory {
    uint64_t start, next, end; /* offsets in the file; no member is left once `next` is `end` */
};

struct zip_member {
    char name[TENSOR_MAX_NAME_BYTES + sizeof ".npy"];
    unsigned method;
    bool is_encrypted;
    uint32_t checksum;
    uint64_t offset, stored_bytes; /* of its data, which lies within the file */
    uint64_t original_bytes;
};

enum status zip_find_directory(const struct catalog *catalog, struct zip_directory *directory,
                               struct error *error);

enum status zip_next_member(const struct catalog *catalog, struct zip_directory *directory,
                            struct zip_member *member, struct error *error);

#endif
