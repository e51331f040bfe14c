#include "summary/replay.h"

#include <string.h>

#include "base/clock.h"
#include "base/macros.h"
#include "record/figures.h"
#include "record/journal.h"
#include "summary/ratio_figures.h"

/* A record's status is the gravest of its launches'. */
enum gravity { PASSED, INCONCLUSIVE, FAILED, ERROR, INCOMPLETE };

static const char *const status_names[] = {"passed", "inconclusive", "failed", "error",
                                           "incomplete"};

static const struct {
    const char *name;
    enum gravity gravity;
} outcomes[REPLAY_OUTCOME_COUNT] = {
    [REPLAY_REPRODUCED] = {"reproduced", PASSED},
    [REPLAY_RIGHT] = {"right", PASSED},
    [REPLAY_WRONG] = {"wrong", FAILED},
    [REPLAY_CRASHED] = {"crashed", FAILED},
    [REPLAY_HUNG] = {"hung", FAILED},
    [REPLAY_NOT_FINITE] = {"not_finite", FAILED},
    [REPLAY_UNEXPECTED] = {"unexpected", FAILED},
    [REPLAY_NONDETERMINISTIC] = {"nondeterministic", INCONCLUSIVE},
    [REPLAY_INCOMPLETE] = {"incomplete", INCONCLUSIVE},
    [REPLAY_NOTHING_WRITTEN] = {"nothing_written", INCONCLUSIVE},
    [REPLAY_WRONG_CONTROL] = {"wrong_control", FAILED},
    [REPLAY_UNAVAILABLE] = {"unavailable", INCONCLUSIVE},
    [REPLAY_BAD_INPUT] = {"bad_input", ERROR},
};

const char *const replay_role_names[] = {"baseline", "control", "candidate"};

const char *replay_outcome_name(enum replay_outcome outcome)
{
    return outcomes[outcome].name;
}

json_t *replay_timing_json(const struct replay_timing *timing)
{
    const struct paired_options *paired = &timing->paired;
    return json_pack("{sb ss so sI sf sf ss}", "timed", timing->wanted, "l2",
                     timing->cold ? "cold" : "warm", "seed",
                     json_sprintf("%llu", (unsigned long long)paired->seed), "pairs",
                     (json_int_t)paired->pairs, "budget_seconds", ns_seconds(paired->budget_ns),
                     "threshold_percent", paired->threshold * 100, "require",
                     requirement_names[timing->requirement]);
}

struct writer {
    struct figures root;
    const json_t *plan;
    struct paired_options paired;
    enum gravity gravity;
    size_t speeds[SPEED_SAME + 1];
    bool failed;
};

static void write_views(const struct figures *arm, const json_t *views)
{
    size_t index;
    const json_t *view;
    figures_list(arm, "views");
    json_array_foreach(views, index, view) {
        const struct figures item = figures_item(arm, "views", json_get_text(view, "name"));
        json_object_update_missing(item.object, json_object_get(view, "figures"));
        figure_copy(&item, view, "sha256", "it wasn't hashed");
        figure_copy(&item, view, "reference_sha256", "it wasn't hashed");
        figures_adopt_reasons(&item, json_object_get(view, "unavailable"));
    }
}

static void write_difference(const struct figures *arm, const json_t *difference)
{
    if (!json_is_object(difference)) {
        figure_missing(arm, "first_difference", "no run was found to differ");
        return;
    }
    const struct figures group = figures_group(arm, "first_difference");
    const char *no_argument = "no argument points to that memory";
    figure_copy(&group, difference, "run", "it isn't known");
    figure_copy(&group, difference, "kind", "it isn't known");
    figure_copy(&group, difference, "argument", no_argument);
    figure_copy(&group, difference, "argument_offset", no_argument);
    figure_copy(&group, difference, "byte_offset", no_argument);
    figure_copy(&group, difference, "view", "it lies in no view");
    if (json_is_object(json_object_get(difference, "buffer")))
        figure_copy(&group, difference, "buffer", no_argument);
}

static struct figures write_arm(const struct figures *launch, const json_t *result,
                                enum replay_role role)
{
    static const char *const resources[] = {"registers", "local_bytes", "static_shared_bytes"};
    const char *name = replay_role_names[role];
    const json_t *arm = json_object_get(result, name);
    if (!json_is_object(arm)) {
        figure_missing(launch, name, "there is none, or it wasn't reached");
        return (struct figures){0};
    }
    const struct figures group = figures_group(launch, name);
    figure_copy(&group, arm, "module", "it is the capture's own code");
    figure_copy(&group, arm, "module_sha256", "it wasn't read");
    figure_copy(&group, arm, "entry", "it wasn't loaded");
    for (size_t i = 0; i < LENGTH(resources); i++)
        figure_copy(&group, arm, resources[i], "it wasn't loaded, or the driver doesn't say");
    figure_copy(&group, arm, "dynamic_shared_bytes", "it wasn't loaded");
    figure_copy(&group, arm, "runs", "it didn't run");
    figure_copy(&group, arm, "exact", "no run was checked");
    figure_copy(&group, arm, "result_sha256", "no run was checked");
    if (json_is_object(json_object_get(arm, "triton")))
        figure_copy(&group, arm, "triton", "it is no Triton kernel");
    write_difference(&group, json_object_get(arm, "first_difference"));
    write_views(&group, json_object_get(arm, "views"));
    return group;
}

/* The reference arm's time and the candidate's, in turns. NULL if they make no sense. */
static double *read_times(struct writer *writer, const json_t *list, struct paired_table *table)
{
    table->rounds = MIN(json_array_size(list) / 2, PAIRED_MOST_PAIRS);
    double *times = table->rounds ? calloc(2 * table->rounds, sizeof *times) : NULL;
    writer->failed |= table->rounds && !times;
    for (size_t i = 0; times && i < 2 * table->rounds; i++) {
        times[i] = json_number_value(json_array_get(list, i));
        if (!(times[i] >= 1 && times[i] < 1e18)) {
            free(times);
            times = NULL;
        }
    }
    table->values = times;
    table->rounds = times ? table->rounds : 0;
    return times;
}

static void write_medians(struct writer *writer, const struct figures arms[ROLE_COUNT],
                          struct paired_table table, const char *missing)
{
    const enum replay_role reference = arms[ROLE_CONTROL].object ? ROLE_CONTROL : ROLE_BASELINE;
    for (enum replay_role role = 0; role < ROLE_COUNT; role++) {
        struct arm_statistics statistics = {0};
        const char *why = role == reference || role == ROLE_CANDIDATE
                              ? missing
                              : "the control was timed in its place";
        writer->failed |= !why && !paired_describe(2, table, role == ROLE_CANDIDATE, &statistics);
        if (arms[role].object)
            figure_real(&arms[role], "median_seconds", statistics.median / 1e9, why);
    }
}

static void write_comparison(struct writer *writer, const json_t *result, struct paired_table table,
                             const char *missing)
{
    struct paired_options options = writer->paired;
    struct paired_verdict verdict = {0};
    options.resolution = json_number_value(json_object_get(result, "tick_ns"));
    writer->failed |= !missing && !paired_judge(&options, table, 1, &verdict);
    const char *module = json_get_text(json_object_get(result, "candidate"), "module");
    const json_int_t index = json_integer_value(json_object_get(result, "index"));

    const struct figures item = figures_item(&writer->root, "comparisons", NULL);
    figure_text(&item, "candidate", *module ? module : json_get_text(writer->plan, "candidate"),
                NULL);
    figure_text(&item, "metric", "device_seconds", NULL);
    json_object_set_new(item.object, "condition", json_sprintf("launch %lld", index));
    figure_integer(&item, "launch", index, NULL);
    figure_integer(&item, "pairs", missing ? 0 : (int64_t)table.rounds, NULL);
    write_verdict(&item, &verdict, missing, NULL);
    figure_real(&item, "timing_seconds",
                json_number_value(json_object_get(result, "timing_ns")) / 1e9, missing);
    figure_real(&item, "tick_seconds", options.resolution / 1e9, missing);
    /* Records of earlier versions have no count. */
    const json_t *discarded = json_object_get(result, "discarded_times");
    if (discarded)
        figure_integer(&item, "discarded_times", json_integer_value(discarded), NULL);
    if (json_integer_value(discarded))
        figures_note(
            &writer->root,
            "Launch %lld: the device's timer gave a negative or impossible time for %lld of "
            "the runs. Those times were discarded.",
            index, json_integer_value(discarded));
    writer->speeds[verdict.speed]++;
}

static void write_launch(struct writer *writer, const json_t *result)
{
    enum replay_outcome outcome = 0;
    while (outcome < REPLAY_BAD_INPUT &&
           strcmp(outcomes[outcome].name, json_get_text(result, "outcome")) != 0)
        outcome++;
    writer->gravity = MAX(writer->gravity, outcomes[outcome].gravity);

    const struct figures item = figures_item(&writer->root, "launches", NULL);
    const char *early = "the replay didn't get that far";
    figure_copy(&item, result, "index", early);
    figure_copy(&item, result, "name", early);
    figure_text(&item, "status", status_names[outcomes[outcome].gravity], NULL);
    figure_text(&item, "outcome", outcomes[outcome].name, NULL);
    figure_copy(&item, result, "reason", "it passed");
    figure_copy(&item, result, "log", early);
    figure_copy(&item, result, "changed_bytes", early);
    figure_copy(&item, result, "poisoned_bytes",
                "there was no need to, or the replay didn't get that far");
    figure_copy(&item, result, "reference_sha256", early);
    struct figures arms[ROLE_COUNT];
    for (enum replay_role role = 0; role < ROLE_COUNT; role++)
        arms[role] = write_arm(&item, result, role);

    struct paired_table table;
    double *times = read_times(writer, json_object_get(result, "times_ns"), &table);
    const bool has_candidate = json_is_string(json_object_get(writer->plan, "candidate"));
    const char *missing = !has_candidate            ? "there is no candidate"
                          : outcome != REPLAY_RIGHT ? "the candidate wasn't found to be right"
                          : !times                  ? "it wasn't timed"
                                                    : NULL;
    write_medians(writer, arms, table, missing);
    if (has_candidate)
        write_comparison(writer, result, table, missing);
    free(times);

    size_t index;
    const json_t *note;
    json_array_foreach(json_object_get(result, "notes"), index, note)
        figures_note(&writer->root, "Launch %lld: %s",
                     json_integer_value(json_object_get(result, "index")),
                     json_is_string(note) ? json_string_value(note) : "");
}

static void write_plan(struct writer *writer)
{
    const json_t *timing = json_object_get(writer->plan, "timing");
    const double pairs = json_number_value(json_object_get(timing, "pairs"));
    writer->paired = (struct paired_options){
        .arms = 2,
        .pairs = (uint64_t)MIN(MAX(pairs, 0), PAIRED_MOST_PAIRS),
        .threshold = json_number_value(json_object_get(timing, "threshold_percent")) / 100,
    };
    figure_copy(&writer->root, writer->plan, "capture", "the record ends before the replay began");
    figure_copy(&writer->root, writer->plan, "timing", "the record ends before the replay began");
    size_t index;
    const json_t *name;
    json_array_foreach(json_object_get(writer->plan, "missing_kernels"), index, name) {
        figures_note(&writer->root, "--require-kernel: the capture has no kernel '%s'.",
                     json_is_string(name) ? json_string_value(name) : "");
        writer->gravity = MAX(writer->gravity, FAILED);
    }
}

static void apply_requirement(struct writer *writer)
{
    const char *wanted = json_get_text(json_object_get(writer->plan, "timing"), "require");
    const enum requirement requirement = speed_requirement_of(wanted);
    if (writer->gravity != PASSED)
        return;
    const char *status =
        status_under_requirement(requirement, writer->speeds, false, &writer->root);
    while (strcmp(status, status_names[writer->gravity]) != 0)
        writer->gravity++;
}

enum status summarise_replay(struct raw_source source, json_t *document, struct error *error)
{
    json_t *entries;
    bool whole, ended = false;
    if (journal_read(source, &entries, &whole, error))
        return error_status(error);
    struct writer writer = {.root = figures_of(document), .plan = json_array_get(entries, 0)};
    figures_list(&writer.root, "notes");
    write_plan(&writer);
    figure_missing(&writer.root, "device", "no device was opened");
    figures_list(&writer.root, "launches");
    figures_list(&writer.root, "comparisons");
    size_t index;
    const json_t *entry;
    json_array_foreach(entries, index, entry) {
        ended |= journal_entry_is(entry, "end");
        if (journal_entry_is(entry, "result"))
            write_launch(&writer, entry);
        if (json_is_object(json_object_get(entry, "device"))) {
            json_object_del(writer.root.unavailable, "device");
            figure_copy(&writer.root, entry, "device", "");
        }
    }
    apply_requirement(&writer);
    if (!ended || !whole) {
        figures_note(&writer.root, "The replay is still going or was cut short, and the record "
                                   "holds the launches up to then.");
        writer.gravity = INCOMPLETE;
    }
    figure_text(&writer.root, "status", status_names[writer.gravity], NULL);
    json_object_set_new(document, "scopes",
                        json_pack("{ss}", "comparisons",
                                  "device time of one launch, without its latency; measured"));
    json_decref(entries);
    return writer.failed ? FAIL_NO_MEMORY(error) : STATUS_OK;
}
