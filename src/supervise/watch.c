/* The loop that serves a program's agents and samples it, from its start to its end. */
#include "supervise/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/macros.h"

/* NVML is slow to start, so a brief program that shows no sign of a GPU is spared it. */
#define SENSOR_DELAY_NS (100 * MILLISECOND)

#define CHECKPOINT_INTERVAL_NS SECOND
#define BUSY_DRAIN_INTERVAL_NS (10 * MILLISECOND)
#define FIRST_SAMPLE_NS (20 * MILLISECOND)
#define LONGEST_SURVEY_INTERVAL_NS (10 * SECOND)

static void start_sensors(struct watch *watch)
{
    const struct watch_options *options = &watch->supervisor->options;
    if (!watch->sampler && !options->no_sensors && watch->program->role != PROGRAM_ERRAND)
        watch->sampler = gpu_sampler_start(options->range || options->energy, options->energy);
}

/* Agents' events pass through here, because some of them are news for the sensors. */
static void overhear(void *self, const struct event *event)
{
    struct watch *watch = self;
    if (event->type == EVENT_NOTICE || event->type == EVENT_DEVICE) {
        start_sensors(watch);
        ARRAY_EACH(member, watch->tree.members)
            member->next_inspection_ns = 0;
    }
    watch->uses_a_device |= event->type == EVENT_DEVICE;
    watch->heard_postings |= event->type == EVENT_POSTING;
    if (event->type == EVENT_DEVICE && watch->sampler) {
        struct event_device device;
        EVENT_READ(event, device);
        gpu_sampler_watch(watch->sampler, &device);
    }
    symbols_overhear(&watch->symbols, event);
    watch->program->sink.write(watch->program->sink.self, event);
    if (event->type == EVENT_PROCESS && watch->program->role == PROGRAM_GUEST)
        rank_watch_attach(&watch->ranks, event, watch->program->sink);
}

static struct event_sink agents_sink(struct watch *watch)
{
    return (struct event_sink){overhear, watch};
}

static void sample_host(struct watch *watch)
{
    ARRAY_EACH(agent, watch->supervisor->agents.list) {
        struct tree_member *member = tree_find(&watch->tree, agent->pid);
        if (member && agent->reader.board && agent->reader.board->entered_range)
            member->marked = true;
    }
    struct event_host_sample sample;
    tree_sample(&watch->tree, &sample);
    watch->program->sink.write(watch->program->sink.self, &sample.header);
    if (watch->program->role == PROGRAM_GUEST)
        rank_watch_sample(&watch->ranks, &watch->tree, sample.time_ns, watch->program->sink);
}

/* Libraries load early for the most part, so each look comes later than the last. */
static void survey_members(struct watch *watch, int64_t now_ns)
{
    ARRAY_EACH(member, watch->tree.members) {
        if (now_ns < member->next_inspection_ns)
            continue;
        survey_process(&watch->survey, member->pid, !watch->supervisor->options.no_agent);
        member->next_inspection_ns =
            now_ns + MIN((now_ns - member->found_ns) / 4, LONGEST_SURVEY_INTERVAL_NS);
    }
}

static void checkpoint(struct watch *watch, int64_t now_ns)
{
    const struct event_sink sink = watch->program->sink;
    const struct event_progress alive = {EVENT_HEADER(EVENT_PROGRESS, alive), .time_ns = now_ns};
    agents_snapshot(&watch->supervisor->agents, now_ns, agents_sink(watch));
    sink.write(sink.self, &alive.header);
    if (watch->sampler)
        gpu_sampler_drain(watch->sampler, sink);
    watch->program->checkpoint(sink.self);
}

static void pass_window_edge(struct watch *watch)
{
    const struct event_sink sink = watch->program->sink;
    tree_scan(&watch->tree);
    const int64_t now_ns = clock_now_ns();
    agents_restart_peaks(&watch->supervisor->agents);
    agents_snapshot(&watch->supervisor->agents, now_ns, agents_sink(watch));
    watch->tree.next_shared_reading_ns = 0; /* however short the window, it gets one reading */
    sample_host(watch);
    window_pass_edge(&watch->window, now_ns, watch->tree.cpu_ns, sink);
    watch->next_checkpoint_ns = clock_now_ns() + WINDOW_SETTLING_NS;
}

static void do_what_is_due(struct watch *watch)
{
    const struct watch_options *options = &watch->supervisor->options;
    const int64_t now_ns = clock_now_ns(), elapsed_ns = now_ns - watch->child.start_ns;
    if (elapsed_ns >= FIRST_SAMPLE_NS)
        reaper_keep_watch(&watch->reaper);
    if (now_ns >= watch->deadline_ns) {
        watch->timed_out |= !watch->ending;
        watch_end_tree(watch);
    }
    if (now_ns >= watch->window.next_edge_ns)
        pass_window_edge(watch);
    if (elapsed_ns >= SENSOR_DELAY_NS || options->energy)
        start_sensors(watch);
    if (now_ns >= watch->next_sample_ns) {
        tree_scan(&watch->tree);
        sample_host(watch);
        survey_members(watch, now_ns);
        const bool closely = options->range || window_needs_close_samples(&watch->window, now_ns);
        watch->next_sample_ns = now_ns + MIN(elapsed_ns, sampling_interval_ns(elapsed_ns, closely));
        if (watch->sampler)
            gpu_sampler_set_pace(watch->sampler, closely || options->energy);
    }
    if (now_ns >= watch->next_checkpoint_ns) {
        checkpoint(watch, clock_now_ns());
        watch->next_checkpoint_ns = now_ns + MIN(elapsed_ns, CHECKPOINT_INTERVAL_NS);
    }
    if (options->exit_after && !watch->ending &&
        watch->program->is_done(watch->program->sink.self)) {
        watch->dismissed = true;
        watch_end_tree(watch);
    }
}

static void serve_agents(struct watch *watch)
{
    if (!watch->supervisor->options.no_agent)
        agents_serve(&watch->supervisor->agents, agents_sink(watch));
}

/* Sleeps until something happens or is due, and deals with what has happened. */
static void attend(struct watch *watch)
{
    const struct supervisor *supervisor = watch->supervisor;
    struct pipes *pipes = watch->program->pipes;
    enum { ENDED, SIGNALS, AGENTS, RANKS, OUTPUT, ERRORS };
    struct pollfd fds[] = {
        [ENDED] = {watch->reaper.ended_fd, POLLIN, 0},
        [SIGNALS] = {supervisor->starter.signal_fd, POLLIN, 0},
        [AGENTS] = {supervisor->agents.poll_fd, POLLIN, 0},
        [RANKS] = {watch->ranks.poll_fd, POLLIN, 0},
        [OUTPUT] = {pipes ? pipes->read_fds[0] : -1, POLLIN, 0},
        [ERRORS] = {pipes ? pipes->read_fds[1] : -1, POLLIN, 0},
    };
    const int64_t due_ns = MIN(watch->next_sample_ns, watch->next_checkpoint_ns);
    int64_t wait_ns =
        MIN(due_ns, MIN(watch->deadline_ns, watch->window.next_edge_ns)) - clock_now_ns();
    if (supervisor->options.kernels || watch->heard_postings)
        wait_ns = MIN(wait_ns, BUSY_DRAIN_INTERVAL_NS);
    watch->heard_postings = false;
    const struct timespec limit = ns_timespec(MAX(wait_ns, 0));
    ppoll(fds, LENGTH(fds), &limit, NULL);

    reaper_collect(&watch->reaper, &watch->tree);
    if (fds[RANKS].revents)
        rank_watch_collect(&watch->ranks, watch->program->sink);
    if (pipes && (fds[OUTPUT].revents || fds[ERRORS].revents || watch->reaper.reaped))
        pipes_drain(pipes, watch->program->sink);
    if (fds[AGENTS].revents || supervisor->agents.list.count)
        serve_agents(watch);
    /* Ctrl-C reaches the program just before us, so at its end we look whatever poll said. */
    struct caught_signal caught;
    while ((fds[SIGNALS].revents || watch->reaper.reaped) &&
           starter_next_signal(&supervisor->starter, &caught))
        watch_pass_on(watch, caught);
}

static void finish(struct watch *watch, struct event_run_end *end)
{
    const struct event_sink sink = watch->program->sink;
    const int64_t end_ns = watch->reaper.end_ns;
    serve_agents(watch);
    if (tree_may_have_children(&watch->tree))
        tree_scan(&watch->tree);
    sample_host(watch);
    size_t survivors = watch_deal_with_survivors(watch);
    if (watch->program->pipes && survivors)
        pipes_drain(watch->program->pipes, sink);
    if (watch->program->pipes)
        pipes_deliver(watch->program->pipes, sink);
    agents_snapshot(&watch->supervisor->agents, end_ns, agents_sink(watch));
    agents_release(&watch->supervisor->agents);
    gpu_sampler_finish(watch->sampler, end_ns, sink);
    symbols_finish(&watch->symbols, sink);
    const struct event_sensor_fault off = {EVENT_HEADER(EVENT_SENSOR_FAULT, off), 0,
                                           FAULT_ALL_READINGS};
    if (watch->supervisor->options.no_sensors && watch->uses_a_device)
        event_emit(sink, &off.header, "--no-sensors was given", NULL);

    if (survivors && watch_stop_signal(watch))
        survivors = watch_await_survivors(watch);

    const int status = watch->reaper.wait_status;
    *end = (struct event_run_end){
        EVENT_HEADER(EVENT_RUN_END, *end),
        .time_ns = end_ns,
        .cpu_ns = watch->tree.cpu_ns,
        .peak_rss_bytes = watch->tree.reaped_peak_bytes,
        .exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .start_errno = watch->child.failure,
        .timed_out = watch->timed_out,
        .processes = watch->tree.ever_seen,
        .left_running = (uint32_t)survivors,
        .interruption = watch->interruption,
        .dismissed = watch->dismissed,
        .stop_signal = watch_stop_signal(watch),
    };
    sink.write(sink.self, &end->header);
}

static void announce(const struct watch *watch)
{
    const struct watch_options *options = &watch->supervisor->options;
    const struct event_sink sink = watch->program->sink;
    const struct event_run_start start = {
        EVENT_HEADER(EVENT_RUN_START, start),
        .time_ns = watch->child.start_ns,
        .flags = (options->no_agent ? 0 : RUN_AGENT) | (options->kernels ? RUN_KERNELS : 0) |
                 (options->uncounted ? RUN_UNCOUNTED : 0) | (options->ledger ? RUN_LEDGER : 0) |
                 (options->python_lines ? RUN_PYTHON_LINES : 0) |
                 (ASSAY_HAVE_CUPTI ? 0 : RUN_BUILT_WITHOUT_CUDA) |
                 (options->counters ? RUN_COUNTERS : 0) | (options->energy ? RUN_ENERGY : 0),
        .delay_ns = options->delay_ns,
        .duration_ns = options->duration_ns,
    };
    const char *range = options->counters && !options->range ? "" : options->range;
    event_emit(sink, &start.header, range, options->counters);
    if (watch->program->rival)
        event_emit_notice(sink, NOTICE_RIVAL, watch->program->rival);
}

static enum status launch(struct watch *watch, struct error *error)
{
    const struct program *program = watch->program;
    const struct launch request = {program->words, program->variables,
                                   program->pipes ? program->pipes->program_fds : NULL, false};
    if (starter_launch(&watch->supervisor->starter, &request, &watch->child, error))
        return error_status(error);
    if (reaper_start(&watch->reaper, watch->child.pid, error)) {
        kill(watch->child.pid, SIGKILL);
        return error_status(error);
    }
    const int64_t start_ns = watch->child.start_ns,
                  timeout_ns = watch->supervisor->options.timeout_ns;
    watch->next_sample_ns = start_ns + FIRST_SAMPLE_NS;
    watch->next_checkpoint_ns = start_ns + SENSOR_DELAY_NS;
    watch->deadline_ns = timeout_ns ? start_ns + timeout_ns : INT64_MAX;
    tree_add(&watch->tree, watch->child.pid);
    announce(watch);
    const struct watch_options *options = &watch->supervisor->options;
    watch->window = window_plan(start_ns, options->delay_ns, options->duration_ns, program->sink);
    return STATUS_OK;
}

enum status supervisor_run(struct supervisor *supervisor, const struct program *program,
                           struct event_run_end *end, struct error *error)
{
    struct watch watch = {
        .supervisor = supervisor,
        .program = program,
        .tree.helpers = &supervisor->helpers,
        .ranks = RANK_WATCH_INIT,
        .survey.sink = program->sink,
    };
    /* A signal from before the program's time can't have reached it. */
    struct caught_signal early = {0};
    starter_next_signal(&supervisor->starter, &early);
    if (launch(&watch, error))
        return error_status(error);
    if (early.number)
        watch_pass_on(&watch, (struct caught_signal){.number = early.number});

    for (attend(&watch); !watch.reaper.reaped; attend(&watch))
        do_what_is_due(&watch);
    finish(&watch, end);
    rank_watch_free(&watch.ranks);
    survey_free(&watch.survey);
    tree_free(&watch.tree);
    return STATUS_OK;
}
