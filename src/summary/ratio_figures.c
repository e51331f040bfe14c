#include "summary/ratio_figures.h"

#include <stdio.h>

#include "base/macros.h"

/* One metric in one condition, over the rounds that every arm finished. */
struct series {
    const struct trial_log *log;
    enum metric metric;
    size_t condition;
    ARRAY(double) values;
    struct paired_table table;
    const char *missing;
};

static bool gather(struct series *series)
{
    const size_t arms = series->log->plan->paired.arms;
    size_t rounds = 0, in_this_round = 0;
    ARRAY_EACH(trial, series->log->trials) {
        const struct event_trial *turn = &trial->turn;
        if (turn->warmup || turn->condition != series->condition || turn->round != rounds ||
            trial->end.interruption || run_exit_status(&trial->end))
            continue;
        if (!ARRAY_GROW(series->values, (turn->round + 1) * arms))
            return false;
        const double value = trial->values[series->metric];
        series->values.items[turn->round * arms + turn->arm] = value;
        if (++in_this_round == arms) {
            rounds++;
            in_this_round = 0;
        }
        /* Leaving out the runs that lack it would favour one arm. */
        if (!series->missing && !trial_has(trial, series->metric))
            series->missing = either(trial->missing[series->metric],
                                     series->metric == METRIC_PRINTED ? "a run didn't print it"
                                                                      : "no GPU was seen in use");
        else if (!series->missing && !(value > 0))
            series->missing = "it was zero in some run, so there is no ratio";
    }
    series->table = (struct paired_table){series->values.items, rounds};
    if (!series->table.rounds)
        series->missing = "no round was finished";
    return true;
}

static void write_heading(const struct series *series, const struct figures *item)
{
    const struct plan *plan = series->log->plan;
    const char *state = cache_state_name(plan->conditions[series->condition]);
    figure_text(item, "metric", plan_metric_name(plan, series->metric), NULL);
    figure_text(item, "condition", state, state ? NULL : "--cache wasn't given");
}

static bool write_statistics(const struct series *series, const struct figures *root, size_t arm)
{
    struct arm_statistics statistics;
    if (series->missing)
        return true;
    if (!paired_describe(series->log->plan->paired.arms, series->table, arm, &statistics))
        return false;
    struct figures parent = {json_array_get(json_object_get(root->object, "arms"), arm),
                             root->unavailable, ""};
    snprintf(parent.path, sizeof parent.path, "arms[%c].", arm_letter(arm));
    const struct figures item = figures_item(&parent, "metrics", NULL);
    write_heading(series, &item);
    figure_real(&item, "median", statistics.median, NULL);
    figure_real(&item, "mean", statistics.mean, NULL);
    figure_real(&item, "p95", statistics.p95, NULL);
    figure_real(&item, "max", statistics.max, NULL);
    return true;
}

/* Right comes before fast. */
static const char *why_no_verdict(const struct trial_log *log, size_t candidate)
{
    if (trial_log_dispute(log, candidate))
        return "the candidate's output is wrong";
    if (trial_log_dispute(log, 0))
        return "the baseline disagrees with itself, so the candidate can't be checked";
    return log->halt > HALT_INTERRUPTED ? "the comparison failed" : NULL;
}

static void write_ratios(const struct series *series, const struct figures *item, size_t candidate)
{
    const size_t arms = series->log->plan->paired.arms;
    figures_list(item, "ratios");
    json_t *ratios = json_object_get(item->object, "ratios");
    for (size_t i = 0; i < series->table.rounds; i++) {
        const double *round = &series->table.values[i * arms];
        json_array_append_new(ratios, json_real(round[candidate] / round[0]));
    }
}

void write_verdict(const struct figures *item, const struct paired_verdict *verdict,
                   const char *missing, const char *too_few)
{
    const char *why = either(too_few, "too few pairs for an interval");
    const char *no_interval = either(missing, verdict->ratio.bounded ? NULL : why);
    figure_real(item, "median_ratio", verdict->ratio.median, missing);
    figure_real(item, "ci_low", verdict->ratio.low, no_interval);
    figure_real(item, "ci_high", verdict->ratio.high, no_interval);
    figure_real(item, "total_ratio", verdict->total_ratio, missing);
    figure_text(item, "speed", speed_name(verdict->speed), missing);
}

static bool write_comparison(const struct series *series, const struct figures *root,
                             size_t candidate, struct speed_tally *tally)
{
    const struct plan *plan = series->log->plan;
    const struct paired_options options = plan_options_for(plan, series->metric);
    const char *missing = either(why_no_verdict(series->log, candidate), series->missing);
    struct paired_verdict verdict = {0};
    if (!missing && !paired_judge(&options, series->table, candidate, &verdict))
        return false;
    char too_few[96];
    snprintf(too_few, sizeof too_few, "too few pairs for an interval: %zu, and it takes %zu",
             verdict.pairs, verdict.pairs_needed);

    const struct figures item = figures_item(root, "comparisons", NULL);
    figure_text(&item, "candidate", plan->commands[candidate], NULL);
    figure_text(&item, "arm", (char[]){arm_letter(candidate), '\0'}, NULL);
    write_heading(series, &item);
    figure_boolean(&item, "judged", series->metric == plan->judged, NULL);
    figure_integer(&item, "pairs", (int64_t)series->table.rounds, NULL);
    write_verdict(&item, &verdict, missing, too_few);
    figure_boolean(&item, "totals_disagree", verdict.speed != verdict.by_median, missing);
    if (missing)
        figure_missing(&item, "ratios", missing);
    else
        write_ratios(series, &item, candidate);
    tally->of[verdict.speed] += series->metric == plan->judged;
    return true;
}

static bool write_metric(const struct trial_log *log, const struct figures *root,
                         enum metric metric, struct speed_tally *tally)
{
    bool written = true;
    for (size_t condition = 0; written && condition < log->plan->condition_count; condition++) {
        struct series series = {log, metric, condition, .missing = NULL};
        written = gather(&series);
        for (size_t arm = 0; written && arm < log->plan->paired.arms; arm++)
            written = write_statistics(&series, root, arm) &&
                      (!arm || write_comparison(&series, root, arm, tally));
        ARRAY_FREE(series.values);
    }
    return written;
}

bool write_ratio_figures(const struct trial_log *log, const struct figures *root,
                         struct speed_tally *tally)
{
    *tally = (struct speed_tally){0};
    figures_list(root, "comparisons");
    bool written = write_metric(log, root, log->plan->judged, tally);
    for (enum metric metric = 0; written && metric < METRIC_PRINTED; metric++)
        written = metric == log->plan->judged || write_metric(log, root, metric, tally);
    return written;
}
