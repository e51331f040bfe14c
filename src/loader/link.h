/*
 * The way from the host's slots to a device. Copies go in numbered flights, each of which lands as
 * a whole. Many threads call a link, but one at a time, and each between its `enter` and `leave`.
 */
#ifndef ASSAY_LOADER_LINK_H
#define ASSAY_LOADER_LINK_H

#include <stdbool.h>

#include "event/event.h"
#include "loader/tuning.h"

enum { LINK_MOST_COPIES = 1024 };

/* In columns, as cuMemcpyBatchAsync takes them. */
struct copy_list {
    unsigned long long to[LINK_MOST_COPIES], from[LINK_MOST_COPIES];
    size_t sizes[LINK_MOST_COPIES];
    size_t count;
};

struct link;

/* Only `send` is required. Without `seal`, its copies are complete when it returns. */
struct link_ops {
    enum status (*enter)(struct link *link, struct error *error);
    void (*leave)(struct link *link);

    /* The driver's own pinned memory, or NULL. */
    uint8_t *(*allocate)(struct link *link, size_t size, enum pinning pinning);
    void (*release)(struct link *link, uint8_t *bytes);
    bool (*pin)(struct link *link, uint8_t *bytes, size_t size);
    void (*unpin)(struct link *link, uint8_t *bytes);

    /* Starts a load, whose copies follow the work that is queued on the caller's stream. */
    enum status (*begin)(struct link *link, const struct tuning *tuning, void *stream,
                         struct error *error);
    enum status (*send)(struct link *link, struct copy_list *copies, struct error *error);
    /* Makes all that was sent since the last call into the flight of that number. */
    enum status (*seal)(struct link *link, size_t flight, struct error *error);
    enum status (*poll)(struct link *link, size_t flight, bool *landed, struct error *error);

    /* Waits for every copy that was sent, sealed or not. */
    void (*drain)(struct link *link);
};

struct link {
    const struct link_ops *ops;
    const char *fallback; /* what the driver refused, or NULL */
};

/*
 * On CUDA it borrows the thread's context if that is on the device, and otherwise its active
 * primary one. `known` is an earlier link or NULL, and comes back as `*link` if it leads to the
 * same place.
 */
enum status gpu_link_open(enum device_api api, int ordinal, struct link *known, struct link **link,
                          struct error *error);
void gpu_link_close(struct link *base);

#endif
