/* The steps of saving one launch. */
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"
#include "jobs/capture/draft.h"

/* A persistent kernel would otherwise cost the whole --sync-timeout for each matching kernel. */
#define STUCK_TIMEOUT_NS (100 * MILLISECOND)

static enum status settle(struct peer *peer, struct error *error)
{
    const int64_t timeout_ns = peer->collection->request->sync_timeout_ns;
    const enum status status = peer_order(
        peer, ORDER_SETTLE, peer->is_stuck ? MIN(timeout_ns, STUCK_TIMEOUT_NS) : timeout_ns, error);
    peer->is_stuck = status && (peer->setback == SETBACK_TIMEOUT || peer->is_stuck);
    return status;
}

/* What this process has had imaged before is taken to be in the store. */
static enum status check_size(const struct draft *draft, uint64_t bytes, struct error *error)
{
    const struct collection *collection = draft->peer->collection;
    const struct capture_request *request = collection->request;
    const bool could_be_less = !request->reachable && !code_is_opencl(draft->launch.code_kind);
    if (bytes > MIN(request->most_bytes, LAUNCH_MOST_BYTES))
        return FAIL(error, STATUS_UNAVAILABLE,
                    could_be_less ? "add --reachable, or raise --max-size" : "raise --max-size",
                    "its memory is %s, and --max-size is %s", format_bytes((double)bytes).text,
                    format_bytes((double)request->most_bytes).text);
    struct statvfs disk;
    const uint64_t new_bytes = bytes - MIN(bytes, draft->peer->largest_image_bytes);
    if (fstatvfs(collection->directory_fd, &disk) == 0 && disk.f_blocks &&
        new_bytes > (uint64_t)disk.f_bavail * disk.f_frsize)
        return FAIL(error, STATUS_UNAVAILABLE,
                    could_be_less ? "add --reachable, or name another disk with -o"
                                  : "name another disk with -o",
                    "its memory is %s, which is more than the disk has free",
                    format_bytes((double)bytes).text);
    return STATUS_OK;
}

static enum status save_image(struct draft *draft, bool after, struct error *error)
{
    struct saved_launch *launch = &draft->launch;
    area_list areas = {0};
    if (!ARRAY_GROW(areas, draft->regions.count + draft->variables.count))
        return FAIL_NO_MEMORY(error);
    struct area *area = areas.items;
    for (size_t i = 0; i < draft->regions.count; i++, area++) {
        *area = draft->regions.items[i];
        area->blob = after ? &launch->regions.items[i].after : &launch->regions.items[i].before;
    }
    for (size_t i = 0; i < draft->variables.count; i++, area++) {
        *area = draft->variables.items[i];
        area->blob = after ? &launch->variables.items[i].after : &launch->variables.items[i].before;
    }
    const enum status status = image_save(draft->peer, &areas, error);
    ARRAY_FREE(areas);
    return status;
}

static enum status save_launch(struct draft *draft, const struct kernel *kernel,
                               struct error *error)
{
    struct peer *peer = draft->peer;
    const struct capture_request *request = peer->collection->request;
    if (collection_is_full(peer->collection))
        return FAIL(error, STATUS_UNAVAILABLE, "save the rest in another capture, with --skip",
                    "the capture holds as many launches as a record can");
    if (settle(peer, error) || draft_describe(draft, kernel, error) ||
        (!code_is_opencl(draft->launch.code_kind) && draft_choose_regions(draft, error)))
        return error_status(error);
    uint64_t bytes = 0;
    ARRAY_EACH(area, draft->regions)
        bytes += area->bytes;
    ARRAY_EACH(area, draft->variables)
        bytes += area->bytes;
    if (check_size(draft, bytes, error))
        return error_status(error);
    if (request->announce)
        request->announce(kernel->name, bytes, draft->regions.count);
    if (save_image(draft, false, error))
        return error_status(error);
    peer->largest_image_bytes = MAX(peer->largest_image_bytes, bytes);
    if (peer_order(peer, ORDER_LAUNCH, 0, error) || settle(peer, error))
        return error_status(error);
    return save_image(draft, true, error);
}

bool draft_take(struct peer *peer, struct kernel *kernel)
{
    struct draft draft = {.peer = peer};
    struct error error;
    uint64_t changed_bytes;
    const enum status status = save_launch(&draft, kernel, &error);
    peer_release(peer);
    bool saved = false;
    if (status || image_count_changes(peer->collection, &draft.launch, &changed_bytes, &error))
        collection_refuse(peer->collection, kernel, error.cause, error.remedy);
    else
        saved = collection_save(peer->collection, &draft.launch, peer->launch_id, changed_bytes);
    saved_launch_free(&draft.launch);
    ARRAY_FREE(draft.regions);
    ARRAY_FREE(draft.variables);
    return saved;
}
