#include "jobs/audit.h"

#include <unistd.h>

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
    if (!ARRAY_APPEND(supervisor->helpers, origin_helper_pid(job->origin)))
        return FAIL_NO_MEMORY(error);
    if (raw_create(job->record->directory_fd, &job->writer, error))
        return error_status(error);
    origin_collect(job->origin, clock_now_ns() + ORIGIN_HEAD_START_NS, job->record->document);

    struct environment environment;
    environment_copy(&environment, environ);
    struct program program = {PROGRAM_GUEST, request->words, .sink = raw_sink(&job->writer),
                              .checkpoint = checkpoint};
    program.rival = supervisor_equip(supervisor, request->words, &environment);
    program.variables = environment.variables.items;
    struct event_run_end end;
    const enum status status = environment.failed
                                   ? FAIL_NO_MEMORY(error)
                                   : supervisor_run(supervisor, &program, &end, error);
    environment_free(&environment);
    if (status)
        return status;
    provenance_stamp(json_object_get(job->record->document, "provenance"), "ended_utc");
    result->ran = true;
    result->exit_status = run_exit_status(&end);
    return STATUS_OK;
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
        const enum status closing = raw_close(&job.writer, status ? &later : error);
        origin_finish(job.origin, result->record.document);
        status = summary_conclude(&result->record, status ? status : closing, error);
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
