/* Within the link to a CUDA or HIP device: what the two share, and what each does in its own way.
 */
#ifndef ASSAY_LOADER_GPU_LINK_H
#define ASSAY_LOADER_GPU_LINK_H

#include "driver/gpu.h"
#include "loader/link.h"

struct gpu_link;

struct link_vendor {
    /* Make the device the thread's current one, and undo that. They nest. */
    gpu_result (*push)(struct gpu_link *link, bool is_outermost);
    void (*pop)(struct gpu_link *link, bool is_outermost);

    /* Called only if the link `has_batches`. */
    gpu_result (*send_batch)(struct gpu_link *link, struct copy_list *copies, gpu_stream stream);
};

/* Each vendor's link starts with this. */
struct gpu_link {
    struct link base;
    const struct link_vendor *vendor;
    struct gpu gpu;
    bool has_batches;
    gpu_stream streams[LOAD_MOST_STREAMS];
    gpu_event start, landings[LOAD_MOST_FLIGHTS]; /* each is made when it is first needed */

    /* Of the present load. */
    bool follows_start[LOAD_MOST_STREAMS];
    size_t stream_count, least_batch;
    size_t lane; /* the stream of the flight that is being sent */
};

/* Unless the result is success, fills the error: "CUDA couldn't DEED: RESULT". */
enum status gpu_link_check(const struct gpu *gpu, gpu_result result, const char *deed,
                           struct error *error);

/* For gpu_link_open, which has checked that there are more devices than `ordinal`. */
enum status cuda_link_open(const struct gpu *gpu, int ordinal, struct gpu_link *known,
                           struct gpu_link **link, struct error *error);
enum status hip_link_open(const struct gpu *gpu, int ordinal, struct gpu_link *known,
                          struct gpu_link **link, struct error *error);

#endif
