/* The image, and what the result should be. */
#ifndef BLUR_IMAGE_H
#define BLUR_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct image {
    int size;
    size_t bytes;
    uint8_t *pixels;
};

/* The caller frees the pixels. */
struct image generate_image(int size, uint32_t seed);

/* Whether plain loops on the CPU make the same of this seed's image. */
bool matches_reference(const struct image *result, uint32_t seed, int frames);

/* 64-bit FNV-1a, so that runs can be compared without Assay too. */
uint64_t digest_image(const struct image *image);

#endif
