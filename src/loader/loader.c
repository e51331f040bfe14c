#include "loader/loader.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "loader/crew.h"
#include "loader/staging.h"
#include "loader/transfer.h"

#define LEAST_HUGE_BYTES (4 * MIB)

/* More cached readers than the first only contend. A disk needs the second, whatever the cores. */
enum { MOST_USUAL_THREADS = 24, DIRECT_THREADS = 16, RESIDENCY_SAMPLES = 8 };

struct loader {
    size_t cores;
    struct load_crew crew;
    struct staging staging;
    struct conveyor conveyor;
};

/* A container may see every core, and have the time of only a few. */
static size_t cores_allowed(void)
{
    char quota[64], *period;
    if (!file_peek(quota, sizeof quota, "/sys/fs/cgroup/cpu.max"))
        return parallel_cores();
    const size_t quota_us = strtoul(quota, &period, 10), period_us = strtoul(period, NULL, 10);
    return quota_us && period_us ? MIN(parallel_cores(), howmany(quota_us, period_us))
                                 : parallel_cores();
}

struct loader *loader_create(void)
{
    struct loader *loader = calloc(1, sizeof *loader);
    if (loader)
        loader->cores = cores_allowed();
    return loader;
}

void loader_drop_slots(struct loader *loader)
{
    staging_free(&loader->staging);
}

void loader_free(struct loader *loader)
{
    if (!loader)
        return;
    crew_dismiss(&loader->crew);
    loader_drop_slots(loader);
    free(loader);
}

static bool needs_disk(const struct transfer *transfer)
{
    const uint64_t count = transfer->plan.count, samples = MIN(count, RESIDENCY_SAMPLES);
    for (uint64_t i = 0; i < samples; i++) {
        const struct load_chunk chunk =
            chunks_get(&transfer->plan, (2 * i + 1) * count / (2 * samples));
        if (load_source_wants_direct(&transfer->sources[chunk.shard], &chunk))
            return true;
    }
    return false;
}

/* Gives how many bytes of slots there should be. */
static size_t choose_threads(const struct loader *loader, struct transfer *transfer, bool has_link)
{
    struct tuning *tuning = &transfer->tuning;
    tuning->dispatcher &= has_link && transfer->plan.count > 1;
    transfer->slot_stride_bytes = tuning->slot_bytes + (tuning->align ? LOAD_BLOCK_BYTES : 0);
    const size_t most_slots = LOAD_MOST_STAGING_BYTES / transfer->slot_stride_bytes;
    tuning->depth = has_link ? MIN(tuning->depth, most_slots) : 1;
    if (!tuning->threads) {
        tuning->threads = MAX(MIN(loader->cores - tuning->dispatcher, MOST_USUAL_THREADS), 1);
        if (tuning->threads < MIN(DIRECT_THREADS, transfer->plan.count) && needs_disk(transfer))
            tuning->threads = DIRECT_THREADS;
    }
    const size_t allowed = MIN(tuning->threads, most_slots / tuning->depth);
    tuning->threads = MIN(allowed, transfer->plan.count);
    /* All or one, so that a series of calls doesn't pin again and again as its tensors grow. */
    return (tuning->threads > 1 ? allowed : 1) * tuning->depth * transfer->slot_stride_bytes;
}

/*
 * Fresh memory costs more to fault in than to fill, unless its pages are huge. The pages at the
 * ends are included, or each tensor would take two of the 65,530 mappings that a process may have.
 */
static void advise_huge_pages(const span_list *spans)
{
    const uint64_t page_bytes = (uint64_t)getpagesize();
    ARRAY_EACH(span, *spans) {
        const uint64_t lead = span->destination % page_bytes;
        if (span->size >= LEAST_HUGE_BYTES)
            madvise((void *)(uintptr_t)(span->destination - lead), lead + span->size,
                    MADV_HUGEPAGE);
    }
}

static uint64_t usual_slot_bytes(bool has_link, bool is_from_disk)
{
    /* A disk gains from long reads. Cached ones are quickest if the slots stay in the cache too. */
    if (has_link)
        return is_from_disk ? 2 * MIB : MIB;
    /*
     * Direct reads pass through the slots. Cached ones go straight to the destination, and in long
     * ones threads seldom fault on the same huge page.
     */
    return is_from_disk ? MIB : 4 * MIB;
}

static enum status plan(const struct load_order *order, struct transfer *transfer,
                        struct error *error)
{
    struct tuning *tuning = &transfer->tuning;
    if (!tuning->slot_bytes)
        tuning->slot_bytes = usual_slot_bytes(order->link, false);
    transfer->sources = calloc(order->checkpoint->shards.count, sizeof *transfer->sources);
    if (!transfer->sources)
        return FAIL_NO_MEMORY(error);
    if (chunks_plan(order->spans, tuning->slot_bytes, &transfer->plan, error))
        return error_status(error);
    ARRAY_EACH(extent, transfer->plan.extents) {
        const size_t shard = extent->spans->shard;
        load_source_prepare(&transfer->sources[shard],
                            &order->checkpoint->shards.items[shard].catalog,
                            (enum read_method)tuning->method, extent->end - extent->offset);
    }
    if (!order->link && tuning->huge_pages)
        advise_huge_pages(order->spans);
    if (order->tuning.slot_bytes || !needs_disk(transfer))
        return STATUS_OK;
    ARRAY_FREE(transfer->plan.extents);
    tuning->slot_bytes = usual_slot_bytes(order->link, true);
    return chunks_plan(order->spans, tuning->slot_bytes, &transfer->plan, error);
}

static enum status check_sources(const struct load_order *order, const struct transfer *transfer,
                                 struct error *error)
{
    for (size_t i = 0; i < order->checkpoint->shards.count; i++) {
        const struct catalog *catalog = transfer->sources[i].catalog;
        if (catalog && catalog_check_unchanged(catalog, error))
            return error_status(error);
    }
    return STATUS_OK;
}

static void note_fallback(struct load_outcome *outcome, const char *words)
{
    const size_t length = strlen(outcome->fallback);
    snprintf(outcome->fallback + length, sizeof outcome->fallback - length, "%s%s",
             length ? "; " : "", words);
}

/* The readers fill their first slots meanwhile. */
static void open_link(struct loader *loader, const struct load_order *order,
                      struct transfer *transfer, struct load_outcome *outcome)
{
    struct link *link = order->link;
    struct error error;
    if (link->ops->begin && link->ops->begin(link, &transfer->tuning, order->stream, &error)) {
        transfer_fail(transfer, &error);
        return;
    }
    if (!staging_pin(&loader->staging, link))
        note_fallback(outcome, "the driver refused to pin the slots, so it copies them again");
    conveyor_give_back(transfer->conveyor);
}

static void carry_out(struct loader *loader, const struct load_order *order,
                      struct transfer *transfer, struct load_outcome *outcome)
{
    const struct tuning *tuning = &transfer->tuning;
    transfer->slots = loader->staging.bytes;
    if (order->link) {
        transfer->conveyor = &loader->conveyor;
        conveyor_start(transfer->conveyor, order->link, tuning);
    }
    const size_t hands =
        crew_call(&loader->crew, tuning->threads - !tuning->dispatcher, transfer_read, transfer);
    if (!hands)
        transfer->tuning.dispatcher = false;
    outcome->threads = hands + !tuning->dispatcher;
    if (order->link)
        open_link(loader, order, transfer, outcome);
    outcome->preparation_ns += clock_now_ns();
    if (!tuning->dispatcher)
        transfer_read(transfer, hands);
    if (order->link)
        transfer_convey(transfer);
    crew_wait(&loader->crew);
    if (order->link && transfer->failed && order->link->ops->drain)
        order->link->ops->drain(order->link);
}

static void describe(const struct load_order *order, const struct transfer *transfer,
                     struct load_outcome *outcome)
{
    outcome->cached_bytes = transfer->cached_bytes;
    outcome->direct_bytes = transfer->direct_bytes;
    outcome->slot_bytes = transfer->tuning.slot_bytes;
    outcome->was_cancelled = transfer->was_cancelled;
    if (transfer->refusing_shard) {
        const struct load_source *source = &transfer->sources[transfer->refusing_shard - 1];
        const char *name = base_name(source->catalog->path);
        char words[sizeof outcome->fallback];
        snprintf(words, sizeof words, "O_DIRECT was refused for %.*s (%s), so reads were cached",
                 (int)utf8_prefix(name, 60), name, strerror(source->refusal));
        note_fallback(outcome, words);
    }
    if (order->link && order->link->fallback)
        note_fallback(outcome, order->link->fallback);
}

static enum status run(struct loader *loader, const struct load_order *order,
                       struct transfer *transfer, struct load_outcome *outcome, struct error *error)
{
    if (plan(order, transfer, error) || check_sources(order, transfer, error))
        return error_status(error);
    const size_t staging_bytes = choose_threads(loader, transfer, order->link);
    if (staging_reserve(&loader->staging, staging_bytes, order->link, &transfer->tuning, error))
        return error_status(error);
    carry_out(loader, order, transfer, outcome);
    describe(order, transfer, outcome);
    if (!transfer->failed)
        return check_sources(order, transfer, error);
    *error = transfer->error;
    return error_status(error);
}

enum status loader_run(struct loader *loader, const struct load_order *order,
                       struct load_outcome *outcome, struct error *error)
{
    struct transfer transfer = {.tuning = order->tuning, .cancel = order->cancel};
    *outcome = (struct load_outcome){.staging_bytes = loader->staging.size};
    if (!order->spans->count)
        return STATUS_OK;
    outcome->preparation_ns = -clock_now_ns();
    if (link_enter(order->link, error))
        return error_status(error);
    const enum status status = run(loader, order, &transfer, outcome, error);
    link_leave(order->link);
    outcome->staging_bytes = loader->staging.size;
    for (size_t i = 0; transfer.sources && i < order->checkpoint->shards.count; i++)
        load_source_close(&transfer.sources[i]);
    free(transfer.sources);
    ARRAY_FREE(transfer.plan.extents);
    return status;
}
