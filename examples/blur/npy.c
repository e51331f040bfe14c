/* Writes version 1.0 of the .npy format. */
#include "npy.h"

#include "status.h"

#include <err.h>
#include <stdio.h>

/* The prefix and the padded header together put the data at a multiple of 64 bytes. */
enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 - PREFIX_BYTES };

/* The magic, the version, and the header's length in 16 bits, little-endian. */
static const uint8_t prefix[PREFIX_BYTES] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES, 0};

void save_npy(const char *path, const struct image *image)
{
    char header[HEADER_BYTES];
    snprintf(header, sizeof header, "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d), }",
             image->size, image->size);

    FILE *file = fopen(path, "wb");
    if (!file)
        err(EXIT_USAGE, "cannot create %s", path);
    const bool written = fwrite(prefix, sizeof prefix, 1, file) == 1 &&
                         fprintf(file, "%-*s\n", HEADER_BYTES - 1, header) == HEADER_BYTES &&
                         fwrite(image->pixels, image->bytes, 1, file) == 1;
    if (fclose(file) != 0 || !written)
        err(EXIT_USAGE, "cannot write %s", path);
}
