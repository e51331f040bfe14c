/*
 * Reads JSON from a part of a file, a token at a time. A safetensors header may have 100 MB, of
 * which jansson would build a tree of more than a gigabyte before anything could be checked.
 *
 * After the first failure every call does nothing, so a caller checks `failed` once, at the end.
 */
#ifndef ASSAY_TENSOR_SCANNER_H
#define ASSAY_TENSOR_SCANNER_H

#include "tensor/catalog.h"

struct scanner {
    const struct catalog *catalog;
    uint64_t offset, end; /* of what has yet to be buffered */
    struct error *error;
    bool failed;
    size_t next, buffered;
    uint8_t buffer[16384];
};

/* Fails, saying what should have come at this point. */
void scanner_fail(struct scanner *scanner, const char *expected);

/* The first byte of the next token; -1 at the end. */
int scanner_peek(struct scanner *scanner);

void scanner_expect(struct scanner *scanner, char punctuation);

/* Steps through an object or a list, brackets included. `*count` starts at 0. False at its end. */
bool scanner_next_item(struct scanner *scanner, const char brackets[2], size_t *count);

/* Reads a string into `text`, and gives true if it had no more than `limit` bytes to keep. */
bool scanner_string(struct scanner *scanner, struct text *text, size_t limit);

/* Reads a whole number that isn't negative. One beyond 64 bits gives UINT64_MAX. */
uint64_t scanner_count(struct scanner *scanner);

void scanner_skip_value(struct scanner *scanner);

#endif
