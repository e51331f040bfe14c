/* Counters from memory.zst: what each process holds on each device, in all and by owner. */
#include <string.h>

#include "analysis/ledger.h"
#include "base/macros.h"
#include "base/table.h"
#include "base/units.h"
#include "record/figures.h"
#include "report/perfetto/run.h"
#include "summary/call_sites.h"

struct level {
    track_id track;
    int64_t bytes; /* as drawn last */
};

struct drawn_ledger {
    TABLE_ITEM; /* by the process above the device */
    struct ledger ledger;
    const char *held_name;
    track_id group, owners_group;
    struct level held, pinned, managed, owners[OWNER_LIMIT];
    unsigned owner_count; /* one more than the highest that has had a posting */
};

/* Without the driver's figure for the process, a ledger has only what the program asked for. */
struct requester {
    TABLE_ITEM; /* by the process */
};

struct memory {
    struct traced_run *run;
    struct call_sites sites;
    struct drawn_ledger *ledgers;
    struct requester *requesters;
};

static void find_requesters(struct memory *memory)
{
    const json_t *ledgers = figure_find(memory->run->record->document, "memory.ledgers"), *ledger;
    size_t index;
    json_array_foreach(ledgers, index, ledger) {
        const uint64_t process = (uint64_t)json_integer_value(json_object_get(ledger, "process"));
        if (strcmp(json_get_text(ledger, "basis"), "requests") == 0)
            trace_check_memory(memory->run->trace, TABLE_GET(memory->requesters, process) != NULL);
    }
}

static struct drawn_ledger *find_ledger(struct memory *memory, uint32_t process, uint32_t device)
{
    if (device >= EVENT_MAX_DEVICES ||
        !run_log_process(&memory->run->log, process)->devices[device])
        return NULL;
    struct drawn_ledger *drawn = TABLE_GET(memory->ledgers, (uint64_t)process << 32 | device);
    if (trace_check_memory(memory->run->trace, drawn != NULL) && !drawn->group) {
        drawn->held_name =
            table_find(memory->requesters, process) ? "Memory requested" : "Memory held";
        drawn->group = run_device_group(memory->run, process, (uint8_t)device);
        drawn->owners_group = trace_track(memory->run->trace, drawn->group, "Memory by owner");
    }
    return drawn;
}

static void draw_level(struct trace *trace, track_id parent, const char *name, struct level *level,
                       int64_t time_ns, int64_t bytes)
{
    if (bytes == level->bytes)
        return;
    if (!level->track)
        level->track = trace_counter(trace, parent, "bytes", "%s", name);
    trace_value(trace, level->track, time_ns, (double)bytes);
    level->bytes = bytes;
}

static void draw_ledger(struct memory *memory, struct drawn_ledger *drawn,
                        const struct ledger_totals *totals, int64_t time_ns)
{
    struct trace *trace = memory->run->trace;
    const track_id group = drawn->group;
    draw_level(trace, group, drawn->held_name, &drawn->held, time_ns, totals->held_bytes);
    draw_level(trace, group, "Pinned host memory", &drawn->pinned, time_ns, totals->pinned_bytes);
    draw_level(trace, group, "Managed allocations", &drawn->managed, time_ns,
               totals->managed_bytes);
    for (unsigned owner = 1; owner < drawn->owner_count; owner++) {
        if (totals->of[owner] != drawn->owners[owner].bytes)
            draw_level(trace, drawn->owners_group,
                       call_sites_owner(&memory->sites, (uint32_t)(drawn->key >> 32), owner),
                       &drawn->owners[owner], time_ns, totals->of[owner]);
    }
}

static void on_posting(struct memory *memory, const struct event *event)
{
    struct event_posting posting;
    EVENT_READ(event, posting);
    struct drawn_ledger *drawn = is_sane_time(posting.time_ns) && posting.owner
                                     ? find_ledger(memory, event->process, posting.device)
                                     : NULL;
    if (!drawn)
        return;
    ledger_add_to_totals(&drawn->ledger, &posting);
    drawn->owner_count = MAX(drawn->owner_count, MAX(posting.owner, posting.source) + 1U);
    if (!(posting.flags & POSTING_PROVISIONAL))
        draw_ledger(memory, drawn, &drawn->ledger.totals, posting.time_ns);
}

/* It settles the provisional postings before it. */
static void on_reading(struct memory *memory, const struct event *event)
{
    struct event_memory_reading reading;
    EVENT_READ(event, reading);
    struct drawn_ledger *drawn =
        is_sane_time(reading.time_ns) ? find_ledger(memory, event->process, reading.device) : NULL;
    if (drawn)
        draw_ledger(memory, drawn, &drawn->ledger.totals, reading.time_ns);
}

static void release_process(struct memory *memory, uint32_t process, int64_t time_ns)
{
    const struct ledger_totals nothing = {0};
    for (uint64_t device = 0; device < EVENT_MAX_DEVICES; device++) {
        struct drawn_ledger *drawn = table_find(memory->ledgers, (uint64_t)process << 32 | device);
        if (drawn)
            draw_ledger(memory, drawn, &nothing, time_ns);
    }
}

static void on_moment(struct memory *memory, const struct event *event)
{
    struct traced_run *run = memory->run;
    struct event_moment moment;
    EVENT_READ(event, moment);
    if (!is_sane_time(moment.time_ns))
        return;
    const long name = run_log_name(run_log_process(&run->log, event->process), moment.name);
    if (moment.kind == MOMENT_PROCESS_END)
        release_process(memory, event->process, moment.time_ns);
    else if (moment.kind == MOMENT_MARK && name != NO_NAME)
        trace_instant(run->trace, run_process_group(run, event->process), moment.time_ns,
                      "Memory mark: %s", name_index_name(&run->log.names, (size_t)name));
    else if (moment.kind == MOMENT_FAILURE)
        trace_instant(run->trace, run_device_group(run, event->process, moment.device),
                      moment.time_ns, "Allocation failed%s%s", moment.amount ? ": " : "",
                      moment.amount ? format_bytes((double)moment.amount).text : "");
}

static void on_event(void *self, const struct event *event)
{
    struct memory *memory = self;
    if (!run_log_process(&memory->run->log, event->process))
        return;
    if (event->type == EVENT_POSTING)
        on_posting(memory, event);
    else if (event->type == EVENT_MEMORY_READING)
        on_reading(memory, event);
    else if (event->type == EVENT_MOMENT)
        on_moment(memory, event);
    else if (event->type == EVENT_OWNER)
        trace_check_memory(memory->run->trace, call_sites_hear(&memory->sites, event));
}

void run_trace_memory(struct traced_run *run)
{
    struct memory memory = {.run = run};
    find_requesters(&memory);
    if (run->log.start.flags & RUN_LEDGER)
        run_replay(run, RAW_MEMORY, (struct event_sink){on_event, &memory});
    TABLE_FREE(memory.ledgers);
    TABLE_FREE(memory.requesters);
    call_sites_free(&memory.sites);
}
