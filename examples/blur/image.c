/* Generates, checks and digests an image on the host. */
#include "image.h"

#include "status.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_PIXELS = 32 };

/* SplitMix64's finaliser. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static struct image new_image(int size)
{
    const size_t bytes = (size_t)size * size;
    uint8_t *pixels = calloc(bytes, 1);
    if (!pixels)
        errx(EXIT_UNAVAILABLE, "no memory for the image; try a smaller --size");
    return (struct image){.size = size, .bytes = bytes, .pixels = pixels};
}

/* Noisy tiles. Noise alone would fade to flat grey, which even a wrong kernel could match. */
struct image generate_image(int size, uint32_t seed)
{
    const struct image image = new_image(size);
    const uint64_t key = (uint64_t)seed << 32;
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            const int tile = y / TILE_PIXELS * size + x / TILE_PIXELS;
            const int pixel = y * size + x;
            image.pixels[pixel] = scramble(key + tile) % 192 + (scramble(key + pixel) >> 58);
        }
    }
    return image;
}

static uint8_t reference_pixel(const struct image *image, int x, int y)
{
    static const int taps[] = {1, 4, 6, 4, 1};
    const int last = image->size - 1;
    int sum = 0;
    for (int row = y - 2; row <= y + 2; row++) {
        for (int column = x - 2; column <= x + 2; column++) {
            const int nearest_row = row < 0 ? 0 : row > last ? last : row;
            const int nearest_column = column < 0 ? 0 : column > last ? last : column;
            sum += taps[row - y + 2] * taps[column - x + 2] *
                   image->pixels[nearest_row * image->size + nearest_column];
        }
    }
    return (sum + 128) / 256;
}

bool matches_reference(const struct image *result, uint32_t seed, int frames)
{
    const struct image expected = generate_image(result->size, seed);
    const struct image next = new_image(result->size);
    for (int frame = 0; frame < frames; frame++) {
        for (int y = 0; y < next.size; y++) {
            for (int x = 0; x < next.size; x++)
                next.pixels[y * next.size + x] = reference_pixel(&expected, x, y);
        }
        memcpy(expected.pixels, next.pixels, next.bytes);
    }
    const bool matches = memcmp(result->pixels, expected.pixels, expected.bytes) == 0;
    free(next.pixels);
    free(expected.pixels);
    return matches;
}

uint64_t digest_image(const struct image *image)
{
    uint64_t digest = 0xcbf29ce484222325;
    for (size_t i = 0; i < image->bytes; i++)
        digest = (digest ^ image->pixels[i]) * 0x100000001b3;
    return digest;
}
