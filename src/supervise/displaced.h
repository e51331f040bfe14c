/* A user's file that is moved out of a program's way, and must never be lost. */
#ifndef ASSAY_SUPERVISE_DISPLACED_H
#define ASSAY_SUPERVISE_DISPLACED_H

#include <stdbool.h>

#include "base/error.h"

struct displaced {
    char *place; /* where the path led through any links, even if no file was there */
    char *kept;  /* where the file is now; NULL if there was none */
    int fd;      /* keeps its contents, should the program clean that folder too */
};

/* Moves any file at `path` to `kept`. Settle it even if this fails. */
enum status displace(const char *path, const char *kept, struct displaced *file,
                     struct error *error);

/* Puts it back, unless it `is_replaced` and is safe where it is kept. Takes all zeros. */
enum status displaced_settle(struct displaced *file, bool is_replaced, struct error *error);

#endif
