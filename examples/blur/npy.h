/* Saves an image in NumPy's format. */
#ifndef BLUR_NPY_H
#define BLUR_NPY_H

#include "image.h"

/* Writes a square array of uint8, row by row. Ends the program when it fails. */
void save_npy(const char *path, const struct image *image);

#endif
