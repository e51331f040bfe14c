/* One run of a comparison, reduced from its events to its measurements and outputs. */
#ifndef ASSAY_SUMMARY_TRIAL_H
#define ASSAY_SUMMARY_TRIAL_H

#include "event/event.h"
#include "summary/plan.h"

/* How much of the end of each output record.json shows. The raw data has all of it. */
#define TRIAL_EXCERPT_BYTES 4096

struct trial {
    struct event_trial turn;
    struct event_run_end end;
    double values[METRIC_COUNT];
    char *missing[METRIC_COUNT]; /* why not, if an audit said so; see trial_has */
    uint32_t measured;           /* a bit for each metric */
    uint64_t output_bytes[2];
    char *excerpts[2]; /* of standard output and error; NULL if there was none */
    json_t *printed;   /* or NULL */
    json_t *outputs;   /* what is checked, by a name for people; a missing key is null */
    bool gpu_shared, gpu_throttled;
};

static inline bool trial_has(const struct trial *trial, enum metric metric)
{
    return trial->measured >> metric & 1;
}

void trial_free(struct trial *trial);

struct trial_reader;

/* NULL if memory ran out. */
struct trial_reader *trial_reader_create(const struct plan *plan);
void trial_reader_begin(struct trial_reader *reader, const struct event *trial_event);
void trial_reader_add(struct trial_reader *reader, const struct event *event);

/* After the run's last event. Adds the versions and devices that it shows to `seen`. */
bool trial_reader_finish(struct trial_reader *reader, struct trial *trial, json_t *seen);

void trial_reader_destroy(struct trial_reader *reader);

/* The bytes of an EVENT_OUTPUT. */
const char *output_bytes(const struct event *event, int *fd, size_t *size);

#endif
