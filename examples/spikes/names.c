/* Numbers names, with the C library's balanced tree. */
#include "names.h"

#include "support.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct numbered_name {
    uint32_t number;
    char name[];
};

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct numbered_name *)left)->name,
                  ((const struct numbered_name *)right)->name);
}

uint32_t names_number(struct names *names, const char *name)
{
    const size_t bytes = strlen(name) + 1;
    struct numbered_name *entry = allocate(1, sizeof *entry + bytes);
    entry->number = names->count;
    memcpy(entry->name, name, bytes);

    struct numbered_name **found = tsearch(entry, &names->tree, compare_entries);
    if (!found)
        errx(EXIT_UNAVAILABLE, "out of host memory; try a smaller network");
    if (*found == entry)
        names->count++;
    else
        free(entry);
    return (*found)->number;
}

void names_free(struct names *names)
{
    tdestroy(names->tree, free);
}
