/*
 * The outsides of AMD code: a code object, a clang offload bundle of several, or a compressed
 * bundle. HIP is handed each by a bare pointer, so the agent must find its size from its headers.
 */
#ifndef ASSAY_BASE_AMD_CODE_H
#define ASSAY_BASE_AMD_CODE_H

#include "base/span.h"

#define LLVM_BITCODE_MAGIC "BC\xc0\xde"

enum amd_code_form { AMD_CODE_NONE, AMD_CODE_OBJECT, AMD_CODE_BUNDLE, AMD_CODE_COMPRESSED };

enum amd_code_form amd_code_form(struct bytes bytes);

/*
 * The size of the one code object or bundle at `start`. It reads only what the headers name, and
 * nothing past `readable` bytes. Zero if it is neither, is longer than that, or is a compressed
 * bundle of version 1, which doesn't say.
 */
size_t amd_code_measure(const void *start, size_t readable);

struct offload_bundle {
    struct bytes whole, table;
    uint64_t entries_left;
};

struct offload_entry {
    struct bytes id; /* "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-" */
    struct bytes code;
};

bool offload_bundle_open(struct bytes bytes, struct offload_bundle *bundle);

/* False after the last entry, or with entries left if one leads outside the bytes. */
bool offload_bundle_next(struct offload_bundle *bundle, struct offload_entry *entry);

enum { BUNDLE_METHOD_ZLIB, BUNDLE_METHOD_ZSTD };

struct compressed_bundle {
    uint16_t version, method;
    uint64_t header_bytes, expanded_bytes;
    uint64_t total_bytes; /* with the header; zero in version 1, and in one that isn't known */
};

/* False if the header is cut short or contradicts itself. An unknown version has no sizes. */
bool compressed_bundle_open(struct bytes bytes, struct compressed_bundle *bundle);

#endif
