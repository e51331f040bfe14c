/* Runs a program to its end, and turns everything that can be seen of it into events. */
#ifndef ASSAY_SUPERVISE_SUPERVISOR_H
#define ASSAY_SUPERVISE_SUPERVISOR_H

#include "supervise/agents.h"
#include "supervise/environment.h"
#include "supervise/starter.h"

/* What a measurement asks for. */
struct watch_options {
    bool no_agent;
    bool kernels;
    const char *range;  /* may be NULL */
    const char *cupti;  /* may be NULL */
    int64_t timeout_ns; /* 0 for none */
};

/* What can serve one program after another. */
struct supervisor {
    struct watch_options options;
    struct starter starter;
    struct agents agents;
    char *agent_path;
    pid_t helper_pid; /* a further child of ours that isn't the program's, or 0 */
};

/* See starter_open: call this early. Call supervisor_close even if it fails. */
enum status supervisor_open(struct supervisor *supervisor, const struct watch_options *options,
                            struct error *error);

struct program {
    char *const *words;
    struct event_sink sink;
    void (*checkpoint)(void *self); /* each second, with the sink's `self`: the time to flush */
};

/* Fails only if Assay does. How the program ended, or failed to start, is in `end`. */
enum status supervisor_run(struct supervisor *supervisor, const struct program *program,
                           struct event_run_end *end, struct error *error);

void supervisor_close(struct supervisor *supervisor);

#endif
