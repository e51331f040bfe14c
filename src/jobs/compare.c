#include "jobs/compare.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "record/provenance.h"
#include "record/raw.h"
#include "summary/gate.h"
#include "summary/summary.h"
#include "summary/trial_log.h"
#include "supervise/arm.h"
#include "supervise/origin.h"
#include "supervise/output_file.h"
#include "tensor/files.h"

#define FLUSH_INTERVAL_NS (200 * MILLISECOND)

struct job {
    const struct compare_request *request;
    struct compare_result *result;
    struct plan plan;
    struct file_span cached;
    struct supervisor supervisor;
    struct pipes pipes, errand_pipes; /* apart, as what --prepare leaves running may write */
    struct arm arms[PAIRED_MOST_ARMS];
    struct output_file files[PLAN_MOST_CHECKS];
    struct stream *stream;
    struct trial_log log;
    int64_t start_ns, flushed_ns;
    bool out_of_time;
};

static void take_event(void *self, const struct event *event)
{
    struct job *job = self;
    const struct event_sink log = trial_log_sink(&job->log);
    stream_write(job->stream, event);
    log.write(log.self, event);
}

static struct event_sink sink_of(struct job *job)
{
    return (struct event_sink){take_event, job};
}

static void flush(void *self)
{
    struct job *job = self;
    stream_flush(job->stream);
    job->flushed_ns = clock_now_ns();
}

static void keep_last_errors(void *self, const struct event *event)
{
    struct text *errors = self;
    int fd;
    size_t size;
    const char *bytes = event->type == EVENT_OUTPUT ? output_bytes(event, &fd, &size) : NULL;
    if (!bytes || fd != STDERR_FILENO)
        return;
    text_truncate(errors, errors->length + size > 600 ? 0 : errors->length);
    text_append(errors, bytes + size - MIN(size, 600), MIN(size, 600));
}

static void do_nothing(UNUSED void *self)
{
}

static enum status prepare(struct job *job, const char *command, struct error *error)
{
    struct text errors = {0};
    const struct program errand = {PROGRAM_ERRAND,
                                   (char *[]){"/bin/sh", "-c", (char *)command, NULL},
                                   environ,
                                   .pipes = &job->errand_pipes,
                                   .sink = {keep_last_errors, &errors},
                                   .checkpoint = do_nothing};
    struct event_run_end end = {0};
    enum status status = supervisor_run(&job->supervisor, &errand, &end, error);
    job->result->interruption = (int)end.interruption;
    if (errors.length && errors.bytes[errors.length - 1] == '\n')
        text_truncate(&errors, errors.length - 1);
    if (!status && end.timed_out)
        status = FAIL(error, STATUS_BAD_INPUT, "raise --timeout", "--prepare timed out");
    else if (!status && !end.interruption && run_exit_status(&end))
        status = FAIL(error, STATUS_BAD_INPUT, "make it succeed, or add `|| true`",
                      "--prepare failed with exit status %d%s%s", run_exit_status(&end),
                      errors.length ? ": " : "", text_string(&errors));
    text_free(&errors);
    return status;
}

static bool must_stop(const struct job *job)
{
    return job->log.halt || job->result->interruption || stream_has_failed(job->stream);
}

static enum status run_arm(struct job *job, size_t condition, struct paired_turn turn,
                           struct error *error)
{
    const struct plan *plan = &job->plan;
    const char *preparation = job->request->prepare[turn.arm];
    struct event_trial trial = {EVENT_HEADER(EVENT_TRIAL, trial),
                                (uint32_t)turn.arm,
                                (uint32_t)condition,
                                (uint32_t)turn.round,
                                turn.warmup,
                                RESIDENT_UNKNOWN};
    if (preparation && prepare(job, preparation, error))
        return error_status(error);
    if (job->result->interruption)
        return STATUS_OK;
    for (size_t i = 0; plan->check_files[i]; i++)
        output_file_before_run(&job->files[i]);
    if (plan->conditions[condition] &&
        page_cache_set(job->cached, plan->conditions[condition], &trial.resident_share, error))
        return error_status(error);

    struct event_run_end end;
    take_event(job, &trial.header);
    if (supervisor_run(&job->supervisor, &job->arms[turn.arm].program, &end, error))
        return error_status(error);
    job->result->interruption = (int)end.interruption;
    return STATUS_OK;
}

static enum status run_turn(struct job *job, size_t condition, struct paired_turn turn,
                            struct error *error)
{
    const struct plan *plan = &job->plan;
    for (size_t i = 0; plan->check_files[i]; i++)
        output_file_set_aside(&job->files[i]);
    enum status status = run_arm(job, condition, turn, error);
    for (size_t i = 0; plan->check_files[i]; i++) {
        if (!status && !must_stop(job) && !job->log.failed)
            status = output_file_after_run(&job->files[i], (uint32_t)job->log.trials.count - 1,
                                           turn.arm == 0, sink_of(job), error);
        /* Where a user's file has been left matters more than any earlier failure. */
        if (output_file_settle(&job->files[i], error))
            status = error_status(error);
    }
    if (clock_now_ns() - job->flushed_ns > FLUSH_INTERVAL_NS)
        flush(job);
    return job->log.failed ? FAIL_NO_MEMORY(error) : status;
}

/* Gives whether any candidate can still get a verdict. */
static bool excuse_the_wrong(const struct job *job, struct paired_engine *engine)
{
    bool any_left = false;
    for (size_t arm = 1; arm < job->plan.paired.arms; arm++) {
        if (trial_log_dispute(&job->log, 0) || trial_log_dispute(&job->log, arm))
            paired_excuse(engine, arm);
        else
            any_left = true;
    }
    return any_left;
}

static enum status run_condition(struct job *job, size_t condition, struct error *error)
{
    struct paired_options options = plan_options_for(&job->plan, job->plan.judged);
    options.seed += condition;
    struct paired_engine engine;
    paired_start(&engine, &options);
    struct compare_progress progress = {.condition =
                                            cache_state_name(job->plan.conditions[condition])};
    enum status status = STATUS_OK;
    int64_t warm_ns = clock_now_ns();
    const bool worth_running = excuse_the_wrong(job, &engine);
    while (worth_running && paired_next(&engine, clock_now_ns() - warm_ns, &progress.turn)) {
        progress.elapsed_ns = clock_now_ns() - job->start_ns;
        if (job->request->show_progress)
            job->request->show_progress(&job->plan, &progress);
        status = run_turn(job, condition, progress.turn, error);
        if (status || must_stop(job))
            break;
        paired_observe(&engine,
                       job->log.trials.items[job->log.trials.count - 1].values[job->plan.judged]);
        excuse_the_wrong(job, &engine);
        warm_ns = progress.turn.warmup ? clock_now_ns() : warm_ns;
    }
    job->out_of_time |= engine.stop == STOP_BUDGET;
    paired_free(&engine);
    return engine.stop == STOP_NO_MEMORY ? FAIL_NO_MEMORY(error) : status;
}

static void end_trials(struct job *job, json_t *provenance, const struct error *failure)
{
    struct event_trials_end end = {EVENT_HEADER(EVENT_TRIALS_END, end),
                                   job->out_of_time ? TRIALS_OUT_OF_TIME : TRIALS_DONE, 0};
    if (failure || job->result->interruption)
        end.reason = failure ? TRIALS_BROKEN : TRIALS_INTERRUPTED;
    for (size_t arm = 0; arm < job->plan.paired.arms; arm++) {
        json_t *program = json_array_get(json_object_get(provenance, "programs"), arm);
        json_t *after = arm_hashes(&job->arms[arm]);
        end.changed_arms |= (uint32_t)arm_hashes_differ(json_object_get(program, "before"), after)
                            << arm;
        json_object_set_new(program, "after", after);
    }
    event_emit(sink_of(job), &end.header, failure ? failure->cause : NULL, NULL);
    provenance_stamp(provenance, "ended_utc");
}

static enum status run_all(struct job *job, json_t *provenance, struct error *error)
{
    struct record *record = &job->result->record;
    for (size_t i = 0; job->plan.check_files[i]; i++)
        job->files[i] = (struct output_file){job->plan.check_files[i], i, &job->plan.tolerance,
                                             .record = record};
    trial_log_start(&job->log, &job->plan);
    job->start_ns = job->flushed_ns = clock_now_ns();
    job->result->began = true;
    enum status status = STATUS_OK;
    for (size_t i = 0; !status && !must_stop(job) && i < job->plan.condition_count; i++)
        status = run_condition(job, i, error);
    for (size_t i = 0; job->plan.check_files[i]; i++) {
        if (output_file_close(&job->files[i], error))
            status = error_status(error);
    }
    end_trials(job, provenance, status ? error : NULL);
    trial_log_free(&job->log);
    return status;
}

/* Everything that can be refused before a record is made. */
static enum status read_request(struct job *job, struct error *error)
{
    const struct compare_request *request = job->request;
    for (size_t arm = 0; arm < job->plan.paired.arms; arm++) {
        if (command_line_parse(job->plan.commands[arm], &job->arms[arm].line, error))
            return error_status(error);
        /* A shell takes a millisecond to start, so it is all the arms or none. */
        job->plan.through_shell |= job->arms[arm].line.needs_shell;
    }
    for (size_t i = 0; job->plan.check_files[i]; i++) {
        if (is_directory(job->plan.check_files[i]))
            return FAIL(error, STATUS_BAD_INPUT, "give --check-file once for each file in it",
                        "%s is a directory", job->plan.check_files[i]);
    }
    struct file_span *cached = &job->cached;
    cached->path = request->cache_file;
    if (request->cache_tensor && tensor_file_locate(cached->path, request->cache_tensor,
                                                    &cached->offset, &cached->size, error))
        return error_status(error);
    double unused;
    return cached->path ? page_cache_set(*cached, CACHE_UNTOUCHED, &unused, error) : STATUS_OK;
}

static enum status equip(struct job *job, json_t *provenance, struct error *error)
{
    const struct compare_request *request = job->request;
    if (supervisor_open(&job->supervisor, &request->watch, error) ||
        pipes_open(&job->pipes, error) || pipes_open(&job->errand_pipes, error))
        return error_status(error);
    json_t *programs = json_array(), *plan = plan_to_json(&job->plan);
    json_object_set_new(provenance, "plan", plan);
    json_object_set_new(provenance, "programs", programs);
    if (request->cache_file)
        json_object_set_new(plan, "cache_file", json_text(request->cache_file));
    if (request->cache_tensor)
        json_object_set_new(plan, "cache_tensor", json_text(request->cache_tensor));
    for (size_t i = 0; i < job->plan.paired.arms; i++) {
        struct arm *arm = &job->arms[i];
        arm->program =
            (struct program){.pipes = &job->pipes, .sink = sink_of(job), .checkpoint = flush};
        if (arm_equip(arm, job->plan.commands[i], job->plan.through_shell, &job->supervisor, error))
            return error_status(error);
        json_array_append_new(
            programs, json_pack("{so so*}", "before", arm_hashes(arm), "prepare",
                                request->prepare[i] ? json_text(request->prepare[i]) : NULL));
    }
    return STATUS_OK;
}

static enum status record_runs(struct job *job, json_t *provenance, struct error *error)
{
    struct record *record = &job->result->record;
    gate_store(provenance, job->request->requirements);
    if (record_create(job->request->output, "compare", provenance, record, error))
        return error_status(error);
    struct origin *checkout = origin_start(&job->supervisor.starter, NULL);
    const bool noted =
        checkout && ARRAY_APPEND(job->supervisor.helpers, origin_helper_pid(checkout));
    origin_finish(checkout, record->document);

    struct error later;
    enum status status = noted ? stream_create(record->directory_fd, raw_stream_names[RAW_EVENTS],
                                               &job->stream, error)
                               : FAIL_NO_MEMORY(error);
    if (status == STATUS_OK)
        status = run_all(job, provenance, error);
    const enum status closing = stream_close(job->stream, status ? &later : error);
    return summary_conclude(record, status ? status : closing, error);
}

enum status compare_commands(const struct compare_request *request, struct compare_result *result,
                             struct error *error)
{
    *result = (struct compare_result){.record = RECORD_INIT};
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return FAIL_NO_MEMORY(error);
    *job = (struct job){request,
                        result,
                        request->plan,
                        .supervisor = SUPERVISOR_INIT,
                        .pipes = PIPES_INIT,
                        .errand_pipes = PIPES_INIT};
    json_t *provenance = NULL;
    const bool failed = read_request(job, error) ||
                        provenance_create(request->labels, request->inputs, &provenance, error) ||
                        equip(job, provenance, error) || record_runs(job, provenance, error);
    json_decref(provenance);
    for (size_t arm = 0; arm < PAIRED_MOST_ARMS; arm++)
        arm_free(&job->arms[arm]);
    pipes_close(&job->pipes);
    pipes_close(&job->errand_pipes);
    supervisor_close(&job->supervisor);
    free(job);
    return failed ? error_status(error) : STATUS_OK;
}
