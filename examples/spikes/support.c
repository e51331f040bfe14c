/* Allocation that ends the program when it fails. */
#include "support.h"

#include <err.h>
#include <stdlib.h>

static void *require_memory(void *memory)
{
    if (!memory)
        errx(EXIT_UNAVAILABLE, "out of host memory; try a smaller network");
    return memory;
}

void *allocate(size_t count, size_t item_bytes)
{
    return require_memory(calloc(count ? count : 1, item_bytes));
}

void *reallocate(void *items, size_t count, size_t item_bytes)
{
    return require_memory(reallocarray(items, count ? count : 1, item_bytes));
}
