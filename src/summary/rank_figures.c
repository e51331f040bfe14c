/*
 * `by_rank`, for a program that is a launcher. A rank's figures are those of a run made of its own
 * processes' events, with the time, CPU and host memory that were sampled for it from outside.
 */
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "record/launcher.h"
#include "summary/audit.h"
#include "summary/by_rank.h"
#include "summary/run.h"

/* Each costs a pass over the raw data. */
enum { MOST_SEEN_RANKS = 1024 };

#define OF_THE_WHOLE "it is known only for the whole program; put `assay run` under the launcher"

struct seen_rank {
    struct event_rank_sample first;
    char launcher[16];
    int64_t last_ns, cpu_read_ns, cpu_ns;
    double audited_cpu_ns;
    uint64_t peak_bytes;
};

struct gathering {
    const struct run_log *log;
    struct raw_source whole;
    ARRAY(struct seen_rank) ranks;
    ARRAY(size_t) owners; /* by a process's number: its rank's index, plus one */
    size_t chosen;        /* likewise: the rank whose events are let through */
    bool too_many, failed;
};

static bool is_same_attempt(const struct event_rank_sample *a, const struct event_rank_sample *b)
{
    return a->job == b->job && a->restarts == b->restarts && a->rank_count == b->rank_count;
}

static struct seen_rank *find_rank(struct gathering *gathering, const struct event *event,
                                   const struct event_rank_sample *sample)
{
    ARRAY_EACH(rank, gathering->ranks) {
        if (rank->first.rank == sample->rank && is_same_attempt(&rank->first, sample))
            return rank;
    }
    gathering->too_many |= gathering->ranks.count == MOST_SEEN_RANKS;
    struct seen_rank *rank = gathering->too_many ? NULL : ARRAY_PUSH(gathering->ranks);
    gathering->failed |= !rank && !gathering->too_many;
    if (!rank)
        return NULL;
    rank->first = *sample;
    rank->first.begin_ns = rank->cpu_read_ns = MIN(sample->begin_ns, sample->time_ns);
    snprintf(rank->launcher, sizeof rank->launcher, "%s", event_text(event, 0));
    return rank;
}

static void on_sample(void *self, const struct event *event)
{
    struct gathering *gathering = self;
    if (event->type != EVENT_RANK_SAMPLE)
        return;
    struct event_rank_sample sample;
    EVENT_READ(event, sample);
    const bool is_sane = is_sane_time(sample.time_ns) && is_sane_time(sample.begin_ns) &&
                         is_sane_time(sample.cpu_ns) && sample.rank < sample.rank_count &&
                         sample.rank_count <= MOST_RANKS && sample.restarts <= MOST_RANKS;
    struct seen_rank *rank = is_sane ? find_rank(gathering, event, &sample) : NULL;
    if (!rank)
        return;
    if (event->process && event->process < gathering->owners.count)
        gathering->owners.items[event->process] = (size_t)(rank - gathering->ranks.items) + 1;
    rank->last_ns = MAX(rank->last_ns, sample.time_ns);

    const struct windows *audited = &gathering->log->range.windows;
    const struct span since = {rank->cpu_read_ns, sample.time_ns};
    if (!sample.memory_bytes || since.end_ns <= since.begin_ns)
        return;
    rank->audited_cpu_ns += (double)MAX(sample.cpu_ns - rank->cpu_ns, 0) *
                            (double)windows_overlap_ns(audited, since) /
                            (double)(since.end_ns - since.begin_ns);
    rank->cpu_ns = MAX(rank->cpu_ns, sample.cpu_ns);
    rank->cpu_read_ns = sample.time_ns;
    if (windows_contain(audited, (struct span){sample.time_ns, sample.time_ns}))
        rank->peak_bytes = MAX(rank->peak_bytes, MIN(sample.memory_bytes, INT64_MAX / 8));
}

struct sieve {
    const struct gathering *gathering;
    struct event_sink sink;
};

/* Every process is still announced, so that each keeps its number. */
static void sift(void *self, const struct event *event)
{
    const struct sieve *sieve = self;
    const struct gathering *gathering = sieve->gathering;
    if (!event->process || event->type == EVENT_PROCESS ||
        (event->process < gathering->owners.count &&
         gathering->owners.items[event->process] == gathering->chosen))
        sieve->sink.write(sieve->sink.self, event);
}

static enum status replay_chosen(const void *self, enum raw_stream stream, struct event_sink sink,
                                 bool *whole, struct error *error)
{
    const struct gathering *gathering = self;
    struct sieve sieve = {gathering, sink};
    if (stream != RAW_SAMPLES)
        return gathering->whole.replay(gathering->whole.self, stream,
                                       (struct event_sink){sift, &sieve}, whole, error);
    const struct event_sensor_fault none = {EVENT_HEADER(EVENT_SENSOR_FAULT, none), 0,
                                            FAULT_ALL_READINGS};
    event_emit(sink, &none.header, OF_THE_WHOLE, NULL);
    *whole = true;
    return STATUS_OK;
}

/* Under --range the rank's processes have marked their own edges, which is more exact. */
static void write_from_outside(const struct run_log *log, const struct seen_rank *rank, json_t *run)
{
    const struct figures root = figures_of(run);
    figure_missing(&root, "startup_seconds", OF_THE_WHOLE);
    if (!json_array_size(json_object_get(run, "devices"))) {
        const struct figures memory = figures_group(&root, "memory");
        figure_missing(&memory, "peak_bytes", "the agent saw the rank use no device");
    }
    if (log->range_name != NO_NAME)
        return;
    const double seconds = ns_seconds(windows_overlap_ns(
        &log->range.windows, (struct span){rank->first.begin_ns, rank->last_ns}));
    const char *absent = seconds > 0 ? NULL : "the rank didn't run in the audited span";
    const char *unsampled =
        either(absent, rank->peak_bytes ? NULL : "below resolution: no sample found the rank");
    figure_real(&root, "wall_seconds", seconds, absent);
    const struct figures cpu = figures_group(&root, "cpu");
    figure_real(&cpu, "seconds", rank->audited_cpu_ns / 1e9, unsampled);
    figure_real(&cpu, "percent", rank->audited_cpu_ns / 1e7 / seconds, unsampled);
    const struct figures host_memory = figures_group(&root, "host_memory");
    figure_integer(&host_memory, "peak_bytes", (int64_t)rank->peak_bytes, unsampled);

    const json_t *simulated = json_object_get(run, "simulated_seconds");
    if (json_is_number(simulated))
        figure_real(&root, "real_time_factor", seconds / json_number_value(simulated), absent);
    if (absent)
        figure_missing(&root, "counters", absent);
    size_t index;
    json_t *counter;
    json_array_foreach(json_object_get(run, "counters"), index, counter) {
        json_object_set_new(
            counter, "per_second",
            json_real(json_number_value(json_object_get(counter, "total")) / seconds));
    }
}

static enum status add_rank(struct gathering *gathering, const struct seen_rank *rank,
                            struct spread *spread, const struct figures *group, struct error *error)
{
    json_t *run = json_pack("{s{} s{}}", "provenance", "unavailable");
    if (!run)
        return FAIL_NO_MEMORY(error);
    if (gathering->log->unfinished)
        json_object_set_new(run, STILL_RUNNING, json_true());
    gathering->chosen = (size_t)(rank - gathering->ranks.items) + 1;
    enum status status = summarise_run((struct raw_source){replay_chosen, gathering}, run, error);
    if (!status) {
        write_from_outside(gathering->log, rank, run);
        const struct figures row = by_rank_add_row(group, rank->first.rank, "seen");
        by_rank_add_digests(group, rank->first.rank, run);
        status = by_rank_add_run(spread, &row, rank->first.rank, run) ? STATUS_OK
                                                                      : FAIL_NO_MEMORY(error);
    }
    json_decref(run);
    return status;
}

/* A launcher may only list the devices. A process's first scope is that outside all phases. */
static bool has_launches_or_marks(const struct log_process *process)
{
    return process->progress.first_work_ns || process->digests.count || process->scopes.count > 1 ||
           process->scopes.items[0].counters.count;
}

static void write_notes(const struct gathering *gathering, const struct seen_rank *latest,
                        const struct figures *root)
{
    bool earlier = false, unowned = false;
    ARRAY_EACH(rank, gathering->ranks)
        earlier |= !is_same_attempt(&rank->first, &latest->first);
    for (uint32_t number = 1; number < gathering->owners.count; number++) {
        unowned |= !gathering->owners.items[number] &&
                   has_launches_or_marks(run_log_process(gathering->log, number));
    }
    if (earlier)
        figures_note(root, "Ranks were started more than once. The figures by rank are of those "
                           "that were started last; the others cover the whole run.");
    if (unowned)
        figures_note(root,
                     "Some launches or marks came from a process that wasn't known to be a rank's. "
                     "The figures by rank leave them out.");
}

/* The ranks that were started last are the last attempt of the innermost launcher. */
static enum status write_ranks(struct gathering *gathering, const struct figures *root,
                               struct error *error)
{
    const struct seen_rank *latest = &gathering->ranks.items[gathering->ranks.count - 1];
    const struct figures group = figures_group(root, "by_rank");
    struct spread spread = {0};
    enum status status = STATUS_OK;
    figures_list(&group, "ranks");
    figures_list(&group, "rank_digests");
    for (uint32_t number = 0; number < latest->first.rank_count && !status; number++) {
        const struct seen_rank *found = NULL;
        ARRAY_EACH(rank, gathering->ranks) {
            if (rank->first.rank == number && is_same_attempt(&rank->first, &latest->first))
                found = rank;
        }
        if (found)
            status = add_rank(gathering, found, &spread, &group, error);
        else
            by_rank_add_row(&group, number, "unseen");
    }
    by_rank_write(&spread, &group, latest->launcher, (long)latest->first.restarts);
    spread_free(&spread);
    write_notes(gathering, latest, root);
    json_put(json_object_get(root->object, "scopes"), "by_rank",
             json_string("each rank's processes on this host; CPU time and the largest process's "
                         "host memory are sampled, and device memory is from its ledgers"));
    return status;
}

enum status audit_write_ranks(struct audit *audit, struct raw_source source, struct error *error)
{
    if (!audit->samples.has_ranks)
        return STATUS_OK;
    struct gathering gathering = {.log = &audit->log, .whole = source};
    bool whole;
    gathering.failed = !ARRAY_GROW(gathering.owners, audit->log.processes.count + 1);
    enum status status = source.replay(source.self, RAW_SAMPLES,
                                       (struct event_sink){on_sample, &gathering}, &whole, error);
    if (!status && gathering.failed)
        status = FAIL_NO_MEMORY(error);
    else if (!status && gathering.too_many)
        figures_note(&audit->root,
                     "There are no figures by rank for more than %d ranks in one run.",
                     MOST_SEEN_RANKS);
    else if (!status && gathering.ranks.count)
        status = write_ranks(&gathering, &audit->root, error);
    ARRAY_FREE(gathering.ranks);
    ARRAY_FREE(gathering.owners);
    return status;
}
