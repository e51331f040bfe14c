/*
 * Windows onto files, which save the copy that a read makes. Touching one raises SIGBUS if its file
 * has shrunk, so none is made unless the program lets that signal be caught. A library may not.
 */
#ifndef ASSAY_TENSOR_MAPPING_H
#define ASSAY_TENSOR_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is no window. */
struct mapping {
    uint8_t *start;
    size_t size;
};

/* Installs a handler for SIGBUS. A signal that isn't about a window still ends the process. */
void mapping_allow(void);

bool mapping_is_allowed(void);

/* Moves the window to these bytes and gives their address; NULL if they must be read. */
const uint8_t *mapping_show(struct mapping *mapping, int fd, uint64_t offset, size_t size);

void mapping_close(struct mapping *mapping);

/*
 * Calls `run`, and abandons it if it touches a lost page of one of the windows, which it then
 * gives; otherwise NULL. So `run` must hold no lock and own no memory while it touches one.
 */
const struct mapping *mapping_guard(const struct mapping *mappings, size_t count,
                                    void (*run)(void *), void *argument);

#endif
