/* A comparison: whether the outputs agree, and then who is faster. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "report/views/parts.h"

enum { STDERR_LINES = 12 };

static struct quantity format_plain(double value)
{
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, "%.4g", value);
    return value >= 1e4 ? format_number(value) : quantity;
}

static struct quantity format_ratio(double ratio)
{
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, ratio >= 0.1 && ratio < 10 ? "%.3f" : "%.3g",
             ratio);
    return quantity;
}

struct metric_style {
    const char *name, *label;
    formatter *format;
    bool is_speed;
};

static bool is(const json_t *root, const char *path, const char *text)
{
    return strcmp(words(root, path), text) == 0;
}

static struct metric_style style_of(const json_t *document, const json_t *comparison)
{
    static const struct metric_style styles[] = {
        {"wall_seconds", "wall time", format_seconds, true},
        {"cpu.seconds", "CPU time", format_seconds, true},
        {"host_memory.peak_bytes", "host memory", format_bytes, false},
        {"memory.peak_bytes", "device memory", format_bytes, false},
        {"energy.joules", "energy", format_joules, false},
    };
    const char *name = words(comparison, "metric");
    const bool printed = json_is_true(json_object_get(comparison, "judged")) &&
                         is(document, "provenance.plan.judge", "printed");
    for (size_t i = 0; !printed && i < LENGTH(styles); i++) {
        if (strcmp(name, styles[i].name) == 0)
            return styles[i];
    }
    return (struct metric_style){name, name, format_plain, true};
}

static const char *verdict_word(const json_t *comparison, struct metric_style style)
{
    const char *speed = words(comparison, "speed");
    if (style.is_speed || is(comparison, "speed", "same") || is(comparison, "speed", "unresolved"))
        return speed;
    return strcmp(speed, "faster") == 0 ? "less" : "more";
}

static const json_t *arm_named(const json_t *document, const char *name)
{
    return json_array_get(json_object_get(document, "arms"), (size_t)(*name - 'A'));
}

/* A printed metric may share a built-in one's name; the judged one comes first. */
static const json_t *statistics_of(const json_t *arm, const json_t *comparison)
{
    size_t index;
    const json_t *statistics, *found = NULL;
    json_array_foreach(json_object_get(arm, "metrics"), index, statistics) {
        if (is(statistics, "metric", words(comparison, "metric")) &&
            is(statistics, "condition", words(comparison, "condition")) &&
            !(found && json_is_true(json_object_get(comparison, "judged"))))
            found = statistics;
    }
    return found;
}

static const char *reason_of(const json_t *document, size_t index, const char *key)
{
    char path[64];
    snprintf(path, sizeof path, "comparisons[%zu].%s", index, key);
    return json_get_text(json_object_get(document, "unavailable"), path);
}

static void view_outputs(const json_t *document, struct view *view)
{
    struct text text = {0};
    size_t index;
    const json_t *item;
    bool all_right = true;
    json_array_foreach(json_object_get(document, "arms"), index, item) {
        all_right &= is(item, "outputs", "right");
        if (is(item, "outputs", "wrong")) {
            view_fact(view, "Outputs", "%s is WRONG, and gets no verdict: %s", words(item, "name"),
                      words(item, "difference"));
            view_tone(view, TONE_BAD);
        } else if (is(item, "outputs", "nondeterministic")) {
            view_fact(view, "Outputs",
                      "the baseline is nondeterministic: %s. Seed it, or give a tolerance.",
                      words(item, "difference"));
            view_tone(view, TONE_DOUBTFUL);
        }
    }
    json_array_foreach(json_object_get(document, "checked"), index, item)
        text_join(&text, ", ", "%s", words(item, ""));
    if (!text.length && !*words(document, "failure"))
        view_fact(view, "Outputs",
                  "outputs not checked; see --check-stdout, --check-key, --check-file");
    else if (all_right)
        view_fact(view, "Outputs", "agree in all %s runs: %s",
                  format_number((double)json_array_size(json_object_get(document, "runs"))).text,
                  text_string(&text));
    text_free(&text);
}

static void view_failure(const json_t *document, struct view *view)
{
    if (!*words(document, "failure"))
        return;
    const json_t *runs = json_object_get(document, "runs");
    const json_t *last = json_array_get(runs, json_array_size(runs) - 1);
    view_fact(view, "Failure", "%s", words(document, "failure"));
    view_tone(view, TONE_BAD);
    const char *errors = number(last, "exit_status") != 0 ? words(last, "stderr") : "";
    const char *line = errors + strlen(errors);
    for (int lines = 0; line > errors && (line[-1] != '\n' || ++lines <= STDERR_LINES);)
        line--;
    for (const char *label = "Its stderr"; *line; label = "") {
        const size_t length = strcspn(line, "\n");
        view_fact(view, label, "%.*s", (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static void view_verdict(const json_t *document, size_t index, const json_t *comparison,
                         struct view *view)
{
    const struct metric_style style = style_of(document, comparison);
    const char *condition = words(comparison, "condition");
    struct text text = {0};
    text_printf(&text, "%s is %s%s%s: its %s is %s times A's", words(comparison, "arm"),
                is(comparison, "speed", "same") ? "the same" : words(comparison, "speed"),
                *condition ? " when " : "", condition, style.label,
                shown(comparison, "median_ratio", format_ratio).text);
    if (has(comparison, "ci_low"))
        text_printf(&text, " (95%%: %s to %s; %s pairs)",
                    shown(comparison, "ci_low", format_ratio).text,
                    shown(comparison, "ci_high", format_ratio).text,
                    shown(comparison, "pairs", format_number).text);
    else
        text_printf(&text, " (%s)", reason_of(document, index, "ci_low"));
    text_printf(&text,
                json_is_true(json_object_get(comparison, "totals_disagree"))
                    ? ", but in total it is %s times: some runs are far from the rest"
                    : ", and %s times in total",
                shown(comparison, "total_ratio", format_ratio).text);
    view_take_fact(view, "Verdict", &text);
    view_comparison_mark(comparison, view);
}

static void add_headings(struct view *view, const char *const *headings, size_t count)
{
    view_row(view);
    for (size_t i = 0; i < count; i++)
        view_cell(view, "%s", headings[i]);
}

static void view_statistics(const json_t *document, const json_t *comparison, struct view *view)
{
    static const char *const headings[] = {"arm", "median", "mean", "p95", "max"};
    const struct metric_style style = style_of(document, comparison);
    const char *range =
        style.format == format_plain ? "" : words(document, "provenance.plan.range");
    const char *condition = words(comparison, "condition");
    view_block(view, BLOCK_TABLE, "Judged: %s%s%s%s%s", style.label, *range ? " of the phase " : "",
               range, *condition ? ", " : "", condition);
    add_headings(view, headings, LENGTH(headings));
    size_t index;
    const json_t *arm;
    json_array_foreach(json_object_get(document, "arms"), index, arm) {
        if (is(arm, "outputs", "wrong"))
            continue;
        view_row(view);
        view_cell(view, "%s", words(arm, "name"));
        for (size_t i = 1; i < LENGTH(headings); i++)
            view_cell(view, "%s",
                      shown(statistics_of(arm, comparison), headings[i], style.format).text);
    }
}

static void view_other_metric(const json_t *document, const json_t *comparison, struct view *view)
{
    const struct metric_style style = style_of(document, comparison);
    const char *condition = words(comparison, "condition"), *arm = words(comparison, "arm");
    view_row(view);
    view_cell(view, "%s: %s%s%s", arm, style.label, *condition ? ", " : "", condition);
    view_cell(
        view, "%s",
        shown(statistics_of(arm_named(document, "A"), comparison), "median", style.format).text);
    view_cell(
        view, "%s",
        shown(statistics_of(arm_named(document, arm), comparison), "median", style.format).text);
    view_cell(view, "%s", shown(comparison, "median_ratio", format_ratio).text);
    view_cell(view, "%s%s%s",
              has(comparison, "ci_low") ? shown(comparison, "ci_low", format_ratio).text : "", "-",
              has(comparison, "ci_low") ? shown(comparison, "ci_high", format_ratio).text : "");
    view_cell(view, "%s", verdict_word(comparison, style));
    view_comparison_mark(comparison, view);
}

static void view_pairs(const json_t *document, const json_t *comparison, struct view *view)
{
    const char *condition = words(comparison, "condition");
    view_block(view, BLOCK_FACTS, "%s ÷ A, pair by pair: %s%s%s", words(comparison, "arm"),
               style_of(document, comparison).label, *condition ? ", " : "", condition);
    view_ratios_picture(comparison, view);
}

/* Each of the parts takes the comparisons that have a ratio, in its own way. */
enum part { VERDICTS, PAIRS, STATISTICS, OTHERS };

static void view_part(const json_t *document, enum part part, struct view *view)
{
    static const char *const headings[] = {"",       "A", "candidate", "ratio", "95% interval",
                                           "verdict"};
    const char *last_condition = NULL;
    size_t index;
    const json_t *comparison;
    json_array_foreach(json_object_get(document, "comparisons"), index, comparison) {
        if (!has(comparison, "median_ratio") ||
            json_is_true(json_object_get(comparison, "judged")) == (part == OTHERS))
            continue;
        if (part == OTHERS && !last_condition) {
            view_block(view, BLOCK_TABLE, "Also measured (medians)");
            add_headings(view, headings, LENGTH(headings));
        }
        if (part == VERDICTS)
            view_verdict(document, index, comparison, view);
        else if (part == PAIRS)
            view_pairs(document, comparison, view);
        else if (part == OTHERS)
            view_other_metric(document, comparison, view);
        else if (!last_condition || !is(comparison, "condition", last_condition))
            view_statistics(document, comparison, view);
        last_condition = words(comparison, "condition");
    }
}

static void view_missing_metrics(const json_t *document, struct view *view)
{
    const json_t *comparisons = json_object_get(document, "comparisons"), *comparison;
    struct wanted_figure wanted[8];
    char paths[LENGTH(wanted)][48];
    size_t count = 0, index;
    json_array_foreach(has(comparisons, "[0].median_ratio") ? comparisons : NULL, index,
                       comparison) {
        if (count == LENGTH(wanted) || !is(comparison, "arm", "B") ||
            !is(comparison, "condition", words(comparisons, "[0].condition")))
            continue;
        snprintf(paths[count], sizeof paths[count], "comparisons[%zu].median_ratio", index);
        wanted[count] = (struct wanted_figure){paths[count], style_of(document, comparison).label};
        count++;
    }
    view_unavailable(view, document, "", wanted, count);
}

static void view_cache(const json_t *document, struct view *view)
{
    size_t index;
    const json_t *state;
    json_array_foreach(json_object_get(document, "cache"), index, state) {
        if (has(state, "resident_min_percent"))
            view_fact(view, "Page cache", "%s: %s to %s resident before each run",
                      words(state, "name"),
                      shown(state, "resident_min_percent", format_percent).text,
                      shown(state, "resident_max_percent", format_percent).text);
        else
            view_fact(view, "Page cache", "%s: the resident share is unknown",
                      words(state, "name"));
    }
}

static void view_runs(const json_t *document, struct view *view)
{
    static const char *const headings[] = {"run", "arm",    "round",    "wall",
                                           "CPU", "memory", "resident", "exit"};
    view_block(view, BLOCK_TABLE, "Runs");
    add_headings(view, headings, LENGTH(headings));
    size_t index;
    const json_t *run;
    json_array_foreach(json_object_get(document, "runs"), index, run) {
        view_row(view);
        view_cell(view, "%zu", index);
        view_cell(view, "%s", words(run, "arm"));
        view_cell(view, "%s",
                  json_is_true(json_object_get(run, "warmup"))
                      ? "warm-up"
                      : shown(run, "round", format_number).text);
        view_cell(view, "%s", shown(run, "wall_seconds", format_seconds).text);
        view_cell(view, "%s", shown(run, "cpu_seconds", format_seconds).text);
        view_cell(view, "%s", shown(run, "host_peak_bytes", format_bytes).text);
        view_cell(view, "%s", shown(run, "resident_percent", format_percent).text);
        view_cell(view, "%s", shown(run, "exit_status", format_number).text);
    }
}

static void view_displaced(const json_t *document, struct view *view)
{
    size_t index;
    const json_t *file;
    json_array_foreach(json_object_get(document, "files"), index, file) {
        if (ends_with(words(file, "name"), RECORD_DISPLACED_SUFFIX))
            view_fact(view, "Moved",
                      "a checked file from before the comparison is in the record, as %s",
                      words(file, "name"));
    }
}

void view_comparison(const json_t *document, bool in_full, struct view *view)
{
    const json_t *arms = json_object_get(document, "arms"), *arm;
    size_t index;
    const size_t runs = json_array_size(json_object_get(document, "runs"));
    text_printf(&view->title, "%zu commands, %s run%s", json_array_size(arms),
                format_number((double)runs).text, runs == 1 ? "" : "s");
    view_block(view, BLOCK_FACTS, "%s", "");
    json_array_foreach(arms, index, arm)
        view_fact(view, index ? words(arm, "name") : "A (baseline)", "%s", words(arm, "command"));
    view_lead_all(view);
    view_block(view, BLOCK_FACTS, "%s", "");
    view_failure(document, view);
    view_outputs(document, view);
    view_part(document, VERDICTS, view);
    view_lead_all(view);
    view_part(document, PAIRS, view);
    view_part(document, STATISTICS, view);
    view_part(document, OTHERS, view);
    if (in_full)
        view_runs(document, view);
    view_block(view, BLOCK_FACTS, "%s", "");
    view_cache(document, view);
    view_missing_metrics(document, view);
    view_displaced(document, view);
    view_notes(view, document);
}
