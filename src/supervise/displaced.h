/* A file that is moved out of a program's way, and that outlives any cleaning of folders. */
#ifndef ASSAY_SUPERVISE_DISPLACED_H
#define ASSAY_SUPERVISE_DISPLACED_H

#include <stdbool.h>

#include "base/error.h"

/* All zeros stands for no file. */
struct displaced {
    char *place; /* where it was, without links */
    char *kept;  /* where it is */
    int fd;      /* holds its contents, should `kept` be removed */
};

/*
 * Renames the file that `path` leads to as `kept`, or on another filesystem beside itself, so that
 * it stays the same file. Gives no file if there is none, or if it can't be moved.
 */
struct displaced displace(const char *path, const char *kept);

bool displaced_is_replaced(const struct displaced *file);

/* Moves it on to `kept`, as a copy if need be. */
enum status displaced_keep_as(struct displaced *file, const char *kept, struct error *error);

/* Each of the rest leaves no file in `file`. */
enum status displaced_put_back(struct displaced *file, struct error *error);
void displaced_drop(struct displaced *file);

/* Leaves it where it is kept. If it is gone from there, saves it beside its place and fails. */
enum status displaced_leave(struct displaced *file, struct error *error);

#endif
