#include "jobs/audit.h"

#include "base/clock.h"
#include "record/provenance.h"
#include "record/raw.h"
#include "summary/summary.h"
#include "supervise/origin.h"

/* Enough for a usual checkout and executable to be read before the program can change them. */
#define ORIGIN_HEAD_START_NS (10 * MILLISECOND)

struct job {
    struct raw_writer writer; /* first, so that the sink's `self` is the job too */
    struct record *record;
    struct origin *origin;
    bool origin_saved;
};

static void checkpoint(void *self)
{
    struct job *job = self;
    struct error ignored; /* a full disk is reported when the streams are closed */
    raw_flush(&job->writer);
    if (!job->origin_saved && origin_collect(job->origin, 0, job->record->document))
        job->origin_saved = record_save(job->record, &ignored) == STATUS_OK;
}

static enum status run(const struct audit_request *request, struct supervisor *supervisor,
                       struct job *job, struct audit_result *result, struct error *error)
{
    job->origin = origin_start(&supervisor->starter, request->words);
    if (!job->origin)
        return FAIL_NO_MEMORY(error);
    supervisor->helper_pid = origin_helper_pid(job->origin);
    if (raw_create(job->record->directory_fd, &job->writer, error))
        return error_status(error);
    origin_collect(job->origin, clock_now_ns() + ORIGIN_HEAD_START_NS, job->record->document);

    const struct program program = {request->words, raw_sink(&job->writer), checkpoint};
    struct event_run_end end;
    if (supervisor_run(supervisor, &program, &end, error))
        return error_status(error);
    provenance_stamp(json_object_get(job->record->document, "provenance"), "ended_utc");
    result->ran = true;
    result->exit_status = run_exit_status(&end);
    return STATUS_OK;
}

/* Goes as far as it can, and reports the first failure. */
static enum status conclude(struct job *job, struct error *error)
{
    struct error later;
    enum status status = raw_close(&job->writer, error);
    origin_finish(job->origin, job->record->document);
    struct error *next = status ? &later : error;
    if (summary_refresh(job->record, next) || record_seal(job->record, next)) {
        json_object_set_new(job->record->document, "status", json_string("incomplete"));
        status = error_status(error);
    }
    return status;
}

static enum status supervise(const struct audit_request *request, json_t *provenance,
                             struct audit_result *result, struct error *error)
{
    struct supervisor supervisor;
    enum status status = supervisor_open(&supervisor, &request->watch, error);
    if (status == STATUS_OK)
        status = record_create(request->output, "run", provenance, &result->record, error);
    if (status == STATUS_OK) {
        struct job job = {.record = &result->record};
        struct error later;
        status = run(request, &supervisor, &job, result, error);
        const enum status conclusion = conclude(&job, status ? &later : error);
        status = status ? status : conclusion;
    }
    supervisor_close(&supervisor);
    return status;
}

enum status audit_program(const struct audit_request *request, struct audit_result *result,
                          struct error *error)
{
    *result = (struct audit_result){.record = RECORD_INIT};
    /* Inputs may take long to hash, so this comes while Ctrl-C still ends Assay. */
    json_t *provenance;
    enum status status = provenance_create(request->labels, request->inputs, &provenance, error);
    json_object_set_new(provenance, "command", provenance_of_words(request->words));
    if (status == STATUS_OK)
        status = supervise(request, provenance, result, error);
    json_decref(provenance);
    return status;
}
