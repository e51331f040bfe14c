/* Numbers names from zero, in the order in which they first appear. */
#ifndef SPIKES_NAMES_H
#define SPIKES_NAMES_H

#include <stdint.h>

/* Start with one that is zeroed. */
struct names {
    void *tree;
    uint32_t count;
};

uint32_t names_number(struct names *names, const char *name);

void names_free(struct names *names);

#endif
