#include "supervise/supervisor.h"

#include "supervise/installation.h"
#include "supervise/watch.h"

bool supervisor_spare(struct supervisor *supervisor, const struct process_tree *tree)
{
    bool fits = true;
    ARRAY_EACH(member, tree->members)
        fits = fits && ARRAY_APPEND(supervisor->helpers, member->pid);
    return fits;
}

/* A shell that turns into `assay` leaves it its children, such as the tee of `> >(tee log)`. */
static bool spare_inherited_children(struct supervisor *supervisor)
{
    struct process_tree tree = {.helpers = &supervisor->helpers};
    if (tree_may_have_children(&tree))
        tree_scan(&tree);
    const bool spared = supervisor_spare(supervisor, &tree);
    tree_free(&tree);
    return spared;
}

enum status supervisor_open(struct supervisor *supervisor, const struct watch_options *options,
                            struct error *error)
{
    *supervisor = SUPERVISOR_INIT;
    supervisor->options = *options;
    if (starter_open(&supervisor->starter, error))
        return error_status(error);
    if (!ARRAY_APPEND(supervisor->helpers, supervisor->starter.pid) ||
        !spare_inherited_children(supervisor))
        return FAIL_NO_MEMORY(error);
    if (options->no_agent)
        return STATUS_OK;
    if (installation_find(PART_AGENT, &supervisor->agent_path, error) ||
        hip_preload_open(&supervisor->hip_preload, error))
        return error_status(error);
    return agents_open(&supervisor->agents, error);
}

void supervisor_close(struct supervisor *supervisor)
{
    agents_close(&supervisor->agents);
    starter_close(&supervisor->starter);
    hip_preload_close(&supervisor->hip_preload);
    free(supervisor->agent_path);
    supervisor->agent_path = NULL;
    ARRAY_FREE(supervisor->helpers);
}

const char *supervisor_equip(const struct supervisor *supervisor, char *const *words,
                             struct environment *environment)
{
    const struct watch_options *options = &supervisor->options;
    const struct agent_settings settings = {supervisor->agent_path, supervisor->agents.socket_name,
                                            options->range,         options->cupti,
                                            options->uncounted,     options->kernels,
                                            options->ledger,        options->counters,
                                            options->python_lines,  supervisor->hip_preload.name};
    return options->no_agent ? NULL : environment_add_agent(environment, words, &settings);
}
