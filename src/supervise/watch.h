/* Within the supervisor: one program, while it runs. */
#ifndef ASSAY_SUPERVISE_WATCH_H
#define ASSAY_SUPERVISE_WATCH_H

#include "sensor/libraries.h"
#include "supervise/gpu_sampler.h"
#include "supervise/rank_watch.h"
#include "supervise/reaper.h"
#include "supervise/supervisor.h"
#include "supervise/symbols.h"
#include "supervise/window.h"

struct watch {
    struct supervisor *supervisor;
    const struct program *program;
    struct child child;
    struct reaper reaper;
    struct process_tree tree;
    struct rank_watch ranks;
    struct library_survey survey;
    struct gpu_sampler *sampler;
    struct symbols symbols;
    int64_t next_sample_ns, next_checkpoint_ns, deadline_ns;
    struct window window;
    bool uses_a_device, heard_postings, ending, timed_out, dismissed;
    int interruption, stop_signal;
    int64_t stop_ns;
};

/* From now on, the tree's processes belong to no measured program. False if memory ran out. */
bool supervisor_spare(struct supervisor *supervisor, const struct process_tree *tree);

/* SIGTERM the first time, and SIGKILL once the deadline has come again. */
void watch_end_tree(struct watch *watch);

/* Does with a signal to us what the program's role asks for. */
void watch_pass_on(struct watch *watch, struct caught_signal caught);

/* The signal with which the user stopped the program, or 0. Ask once it has ended. */
int watch_stop_signal(const struct watch *watch);

/* Gives how many processes the program left running. */
size_t watch_deal_with_survivors(struct watch *watch);

/*
 * Ctrl-C reaches the workers too, and they take a moment to give up their ports and devices. Gives
 * how many are left after that. They get no signal from us.
 */
size_t watch_await_survivors(struct watch *watch);

#endif
