/* Exit statuses, and allocation that ends the program when it fails. */
#ifndef SPIKES_SUPPORT_H
#define SPIKES_SUPPORT_H

#include <stddef.h>

/* The same meanings as `assay` gives them. */
enum { EXIT_BAD_INPUT = 2, EXIT_UNAVAILABLE = 3 };

/* Returns `count` zeroed items. */
void *allocate(size_t count, size_t item_bytes);

/* Returns `items` with room for `count` of them. New ones are not zeroed. */
void *reallocate(void *items, size_t count, size_t item_bytes);

#endif
