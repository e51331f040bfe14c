/* Vendor libraries open at run time, each through one table of symbols. */
#ifndef ASSAY_DRIVER_LIBRARY_H
#define ASSAY_DRIVER_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct symbol {
    const char *name;
    size_t offset; /* of its pointer in the table */
    bool required;
};

/*
 * Fills a table of function pointers. Where several symbols have one offset, the first that exists
 * wins, so list the newest first and mark only the last as required.
 */
enum status library_bind(void *library, const char *label, const struct symbol *symbols,
                         size_t count, void *table, struct error *error);

/* Opens a library for good: vendors' libraries start threads and can't be unloaded safely. */
enum status library_open(const char *name, const char *remedy, void **library, struct error *error);

const char *library_path(void *library);

#endif
