#include "summary/trial.h"

#include <inttypes.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/macros.h"
#include "codec/printed_json.h"
#include "record/figures.h"
#include "summary/run.h"
#include "summary/run_log.h"

/* JSON is looked for in this much of the end of standard output. */
#define TAIL_BYTES MIB

struct trial_reader {
    XXH3_state_t *stdout_hash;
    const struct plan *plan;
    struct trial trial;
    struct event_run_start start;
    struct text events, tails[2];
    size_t event_count;
};

struct trial_reader *trial_reader_create(const struct plan *plan)
{
    struct trial_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        *reader = (struct trial_reader){XXH3_createState(), .plan = plan};
    if (reader && reader->stdout_hash)
        return reader;
    free(reader);
    return NULL;
}

void trial_reader_begin(struct trial_reader *reader, const struct event *trial_event)
{
    reader->trial = (struct trial){0};
    reader->start = (struct event_run_start){0};
    reader->event_count = 0;
    EVENT_READ(trial_event, reader->trial.turn);
    XXH3_128bits_reset(reader->stdout_hash);
    text_truncate(&reader->events, 0);
    text_truncate(&reader->tails[0], 0);
    text_truncate(&reader->tails[1], 0);
}

const char *output_bytes(const struct event *event, int *fd, size_t *size)
{
    struct event_output output;
    EVENT_READ(event, output);
    const size_t fixed = (size_t)event->fixed_words * 8;
    *fd = output.fd == 1 ? 1 : 2;
    *size = MIN(output.length, event->size - fixed);
    return (const char *)event + fixed;
}

static void add_output(struct trial_reader *reader, const struct event *event)
{
    int fd;
    size_t size;
    const char *bytes = output_bytes(event, &fd, &size);
    struct text *tail = &reader->tails[fd - 1];
    if (fd == 1)
        XXH3_128bits_update(reader->stdout_hash, bytes, size);
    reader->trial.output_bytes[fd - 1] += size;
    text_append(tail, bytes, size);
    if (tail->length > 2 * TAIL_BYTES) {
        memmove(tail->bytes, tail->bytes + tail->length - TAIL_BYTES, TAIL_BYTES);
        text_truncate(tail, TAIL_BYTES);
    }
}

void trial_reader_add(struct trial_reader *reader, const struct event *event)
{
    if (event->type == EVENT_OUTPUT && !event->process) {
        add_output(reader, event);
        return;
    }
    if (event->type == EVENT_RUN_START && !event->process)
        EVENT_READ(event, reader->start);
    else if (event->type == EVENT_RUN_END && !event->process)
        EVENT_READ(event, reader->trial.end);
    reader->event_count++;
    text_append(&reader->events, (const char *)event, event->size);
}

struct one_stream {
    enum raw_stream stream;
    struct event_sink sink;
};

static void pass_one_stream(void *self, const struct event *event)
{
    const struct one_stream *wanted = self;
    if (raw_stream_of(event) == wanted->stream)
        wanted->sink.write(wanted->sink.self, event);
}

static enum status replay_memory(const void *self, enum raw_stream stream, struct event_sink sink,
                                 bool *whole, UNUSED struct error *error)
{
    const struct text *events = self;
    events_replay(events->bytes, events->length,
                  (struct event_sink){pass_one_stream, &(struct one_stream){stream, sink}});
    *whole = true;
    return STATUS_OK;
}

static void set_value(struct trial *trial, enum metric metric, double value)
{
    trial->values[metric] = value;
    trial->measured |= 1U << metric;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Processes attach in no fixed order, so the digests of one name are a sorted list. */
static bool take_digests(const json_t *digests, json_t *outputs)
{
    ARRAY(char *) lines = {0};
    size_t index;
    const json_t *digest;
    json_array_foreach(digests, index, digest) {
        char *line = string_printf("%32s digest '%s'", json_get_text(digest, "xxh3_128"),
                                   json_get_text(digest, "name"));
        if (!line || !ARRAY_APPEND(lines, line))
            free(line);
    }
    const bool all = lines.count == json_array_size(digests);
    ARRAY_SORT(lines, by_text);
    ARRAY_EACH(line, lines) {
        const char *name = *line + 33, *earlier = json_get_text(outputs, name);
        json_object_set_new(outputs, name,
                            json_sprintf("%s%s%.32s", earlier, *earlier ? " " : "", *line));
        free(*line);
    }
    ARRAY_FREE(lines);
    return all;
}

static bool take_audit(const struct trial_reader *reader, struct trial *trial, json_t *seen)
{
    struct error error;
    json_t *audit = json_pack("{s{} s{}}", "provenance", "unavailable");
    const bool summarised =
        audit && !summarise_run((struct raw_source){replay_memory, &reader->events}, audit, &error);
    for (enum metric metric = 0; summarised && metric < METRIC_PRINTED; metric++) {
        const char *path = plan_metric_name(reader->plan, metric);
        if (json_is_number(figure_find(audit, path)))
            set_value(trial, metric, json_number_value(figure_find(audit, path)));
        else
            trial->missing[metric] =
                strdup(json_get_text(json_object_get(audit, "unavailable"), path));
    }
    size_t index;
    const json_t *device;
    json_array_foreach(json_object_get(audit, "devices"), index, device) {
        trial->gpu_shared |= json_is_true(json_object_get(device, "shared"));
        trial->gpu_throttled |= json_number_value(figure_find(device, "throttling.percent")) > 0;
        json_object_set_new(json_object_get(seen, "devices"), json_get_text(device, "name"),
                            json_true());
    }
    json_object_update(json_object_get(seen, "versions"),
                       figure_find(audit, "provenance.versions"));
    const bool taken =
        summarised && take_digests(json_object_get(audit, "digests"), trial->outputs);
    json_decref(audit);
    return taken;
}

/* Its start, its one sample and its end: an audit would add nothing, and take longer than it did.
 */
static bool take_brief_run(const struct trial_reader *reader, struct trial *trial)
{
    const struct event_run_end *end = &trial->end;
    if (reader->event_count > 3 || reader->plan->range || !is_sane_time(end->time_ns) ||
        !is_sane_time(reader->start.time_ns))
        return false;
    set_value(trial, METRIC_WALL, ns_seconds(end->time_ns - reader->start.time_ns));
    set_value(trial, METRIC_CPU, ns_seconds(end->cpu_ns));
    set_value(trial, METRIC_HOST_MEMORY, (double)end->peak_rss_bytes);
    return true;
}

/* A key may itself hold dots, so it is tried whole before it is tried as a path. */
static json_t *printed_value(const json_t *printed, const char *key)
{
    json_t *value = json_object_get(printed, key);
    return value ? value : figure_find(printed, key);
}

static void take_printed(const struct trial_reader *reader, struct trial *trial)
{
    const struct plan *plan = reader->plan;
    trial->printed = printed_json(text_string(&reader->tails[0]), reader->tails[0].length);
    const json_t *metric =
        plan->metric_key ? printed_value(trial->printed, plan->metric_key) : NULL;
    if (json_is_number(metric))
        set_value(trial, METRIC_PRINTED, json_number_value(metric));
    for (const char *const *key = plan->check_keys; *key; key++) {
        char *name = string_printf("key '%s'", *key);
        json_t *value = printed_value(trial->printed, *key);
        json_put(trial->outputs, name ? name : *key, value ? json_incref(value) : json_null());
        free(name);
    }
    if (plan->check_stdout) {
        const XXH128_hash_t hash = XXH3_128bits_digest(reader->stdout_hash);
        json_put(trial->outputs, "standard output",
                 json_sprintf("%" PRIu64 " bytes with the hash %016" PRIx64 "%016" PRIx64,
                              trial->output_bytes[0], hash.high64, hash.low64));
    }
}

static char *excerpt_of(const struct text *tail)
{
    struct text excerpt = {0};
    const char *end = tail->bytes + tail->length;
    for (const char *next = end - MIN(tail->length, TRIAL_EXCERPT_BYTES); next < end; next++) {
        text_add(&excerpt, next);
        next += strlen(next);
        text_add(&excerpt, next < end ? "\\x00" : "");
    }
    return excerpt.bytes;
}

bool trial_reader_finish(struct trial_reader *reader, struct trial *trial, json_t *seen)
{
    *trial = reader->trial;
    trial->outputs = json_object();
    take_printed(reader, trial);
    for (size_t i = 0; i < LENGTH(trial->excerpts); i++)
        trial->excerpts[i] = reader->tails[i].length ? excerpt_of(&reader->tails[i]) : NULL;
    return trial->outputs && !reader->events.failed && !reader->tails[0].failed &&
           (take_brief_run(reader, trial) || take_audit(reader, trial, seen));
}

void trial_reader_destroy(struct trial_reader *reader)
{
    if (!reader)
        return;
    XXH3_freeState(reader->stdout_hash);
    text_free(&reader->events);
    text_free(&reader->tails[0]);
    text_free(&reader->tails[1]);
    free(reader);
}

void trial_free(struct trial *trial)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        free(trial->missing[i]);
    free(trial->excerpts[0]);
    free(trial->excerpts[1]);
    json_decref(trial->printed);
    json_decref(trial->outputs);
}
