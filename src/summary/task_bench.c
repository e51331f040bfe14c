/* A comparison of callables: `rows`, and `comparisons`. */
#include <string.h>

#include "analysis/paired.h"
#include "base/macros.h"
#include "record/journal.h"
#include "summary/ratio_figures.h"
#include "summary/task.h"

#define UNCHECKED "no check of outputs was asked for"

struct row {
    struct task_log *log;
    const json_t *entry, *arms;
    struct paired_options options;
    double *times, *submits;
    size_t rounds;
};

static bool is_wrong(const struct row *row, size_t arm)
{
    return json_object_get(json_array_get(row->arms, arm), "wrong");
}

/* Without a reference, a baseline that disagrees with itself leaves nobody right or wrong. */
static bool is_undecided(const struct row *row)
{
    return is_wrong(row, 0) && !json_says(row->log->plan, "has_reference");
}

/* Its place among the arms that were timed, or their number. */
static size_t column_of(const struct row *row, size_t arm)
{
    const json_t *timed = json_object_get(row->entry, "timed");
    size_t column = 0;
    while (column < row->options.arms &&
           json_integer_value(json_array_get(timed, column)) != (json_int_t)arm)
        column++;
    return column;
}

static const char *why_no_time(const struct row *row, size_t arm)
{
    if (is_undecided(row))
        return "the baseline disagrees with itself, so nothing can be checked";
    if (is_wrong(row, arm))
        return "its output is wrong";
    if (is_wrong(row, 0))
        return "the baseline's output is wrong";
    return row->rounds && column_of(row, arm) < row->options.arms
               ? NULL
               : "there was no right candidate to time it with";
}

static void read_times(struct row *row)
{
    const json_t *plan = row->log->plan, *times = json_object_get(row->entry, "ns");
    const size_t arms = json_array_size(json_object_get(row->entry, "timed"));
    if (arms < 2 || arms > PAIRED_MOST_ARMS)
        return;
    row->options = (struct paired_options){
        .arms = arms,
        .pairs = (uint64_t)MIN(MAX(json_get_number(plan, "pairs"), 0), PAIRED_MOST_PAIRS),
        .threshold = json_get_number(plan, "threshold"),
        .resolution = json_number_value(figure_find(row->entry, "stopwatch.tick_ns")),
    };
    const size_t rounds = MIN(json_array_size(times) / arms, PAIRED_MOST_PAIRS);
    row->times = task_log_times(row->log, times, rounds * arms);
    row->submits =
        task_log_times(row->log, json_object_get(row->entry, "submit_ns"), rounds * arms);
    bool sane = row->times && row->submits;
    for (size_t i = 0; sane && i < rounds * arms; i++)
        sane = row->times[i] >= 1;
    row->rounds = sane ? rounds : 0;
}

static void write_reason(const json_t *wrong, const struct figures *item, const char *missing)
{
    const char *when = json_get_text(wrong, "when");
    char *reason = string_printf(
        "%s%s",
        strcmp(when, "poisoned") == 0
            ? "run again over poisoned outputs, it leaves some unwritten, reads them, or varies: "
        : strcmp(when, "last") == 0 ? "after it was timed, "
                                    : "",
        json_get_text(wrong, "why"));
    figure_text(item, "reason", reason, either(missing, wrong ? NULL : "its outputs are right"));
    free(reason);
}

static void write_checks(const struct row *row, size_t index, const struct figures *item)
{
    const json_t *arm = json_array_get(row->arms, index), *output;
    const char *unchecked = json_says(row->log->plan, "checked") ? NULL : UNCHECKED;
    figure_boolean(item, "right", !is_wrong(row, index),
                   either(unchecked, is_undecided(row) ? why_no_time(row, index) : NULL));
    write_reason(json_object_get(arm, "wrong"), item, unchecked);
    figure_copy(item, arm, "poisoned", either(unchecked, "it was wrong before that"));
    figures_list(item, "outputs");
    size_t position;
    json_array_foreach(json_object_get(arm, "outputs"), position, output) {
        json_t *figures = json_object_get(output, "figures");
        const struct figures own = figures_item(item, "outputs", json_get_text(figures, "name"));
        json_object_update_missing(own.object, figures);
        figures_adopt_reasons(&own, json_object_get(output, "unavailable"));
    }
}

static void write_arm_times(const struct row *row, size_t arm, const struct figures *item)
{
    const char *missing = why_no_time(row, arm);
    const size_t arms = row->options.arms, column = column_of(row, arm);
    const double flops = json_get_number(row->entry, "flops"),
                 bytes = json_get_number(row->entry, "bytes");
    struct arm_statistics time = {0}, submit = {0};
    row->log->no_memory |=
        !missing &&
        !(paired_describe(arms, (struct paired_table){row->times, row->rounds}, column, &time) &&
          paired_describe(arms, (struct paired_table){row->submits, row->rounds}, column, &submit));
    const double seconds = MAX(time.median, 1) / 1e9;
    figure_real(item, "median_seconds", seconds, missing);
    figure_real(item, "mean_seconds", time.mean / 1e9, missing);
    figure_real(item, "p95_seconds", time.p95 / 1e9, missing);
    figure_real(item, "submit_seconds", submit.median / 1e9,
                either(missing, row->log->on_host ? ON_THE_HOST : NULL));
    figure_real(item, "flops_per_second", flops / seconds,
                either(missing, flops > 0 ? NULL : "no count of FLOPs was given"));
    figure_real(item, "bytes_per_second", bytes / seconds,
                either(missing, bytes > 0 ? NULL : "no count of bytes was given"));
}

static const char *condition_of(const struct task_log *log)
{
    return json_says(log->plan, "cold") && !log->on_host ? "cold" : "warm";
}

static void write_comparison(const struct row *row, size_t arm)
{
    struct task_log *log = row->log;
    const char *missing = why_no_time(row, arm);
    struct paired_verdict verdict = {0};
    log->no_memory |=
        !missing && !paired_judge(&row->options, (struct paired_table){row->times, row->rounds},
                                  column_of(row, arm), &verdict);
    const struct figures item = figures_item(&log->root, "comparisons", NULL);
    figure_text(&item, "candidate", json_get_text(json_array_get(row->arms, arm), "name"), NULL);
    figure_text(&item, "row", json_get_text(row->entry, "name"), NULL);
    figure_text(&item, "metric", log->on_host ? "wall_seconds" : "device_seconds", NULL);
    figure_text(&item, "condition", condition_of(log), NULL);
    figure_integer(&item, "pairs", (int64_t)verdict.pairs, NULL);
    write_verdict(&item, &verdict, missing, NULL);
}

/* Rows would repeat each other's notes, so each is kept once. */
PRINTF_LIKE(2, 3) static void note_once(const struct task_log *log, const char *format, ...)
{
    struct text note = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&note, format, arguments);
    va_end(arguments);
    const json_t *notes = json_object_get(log->root.object, "notes"), *earlier;
    size_t index;
    bool is_new = true;
    json_array_foreach(notes, index, earlier)
        is_new &= strcmp(json_string_value(earlier), text_string(&note)) != 0;
    if (is_new)
        figures_note(&log->root, "%s", text_string(&note));
    text_free(&note);
}

static void note_arm(const struct row *row, const json_t *arm, const json_t *figures)
{
    const char *name = json_get_text(arm, "name");
    if (json_is_false(json_object_get(arm, "poisoned")))
        note_once(row->log,
                  "An output of '%s' is read-only or a copy, so it couldn't be poisoned, and stale "
                  "values would pass.",
                  name);
    if (json_says(arm, "on_device") && row->log->on_host)
        note_once(row->log, "An output is on a device, but the callables were timed as work on "
                            "the host, without waiting for that device.");
    if (strcmp(json_get_text(json_object_get(row->entry, "stopwatch"), "method"), "gated") == 0 &&
        json_get_number(figures, "submit_seconds") > json_get_number(figures, "median_seconds"))
        note_once(row->log, "Where the host takes longer to submit a callable than the device to "
                            "run it, a plain loop would go at the host's pace.");
    size_t index;
    const json_t *output;
    json_array_foreach(json_object_get(figures, "outputs"), index, output) {
        if (json_number_value(figure_find(output, "reference.nan_count")) > 0)
            note_once(row->log, "The reference's '%s' holds NaNs.", json_get_text(output, "name"));
    }
}

static void write_row(struct task_log *log, const json_t *entry)
{
    struct row row = {log, entry, .arms = json_object_get(entry, "arms")};
    const json_t *stopwatch = json_object_get(entry, "stopwatch");
    const struct figures item = figures_item(&log->root, "rows", json_get_text(entry, "name"));
    read_times(&row);
    task_log_stopwatch(log, stopwatch, &item, stopwatch ? NULL : "nothing was timed");
    if (*json_get_text(stopwatch, "why_not_gated"))
        note_once(log,
                  "Where the method isn't \"gated\", every callable's time includes the device's "
                  "waits for the host, because %s.",
                  json_get_text(stopwatch, "why_not_gated"));
    figures_list(&item, "callables");
    for (size_t i = 0; i < MIN(json_array_size(row.arms), PAIRED_MOST_ARMS); i++) {
        const json_t *arm = json_array_get(row.arms, i);
        const struct figures own = figures_item(&item, "callables", json_get_text(arm, "name"));
        write_arm_times(&row, i, &own);
        write_checks(&row, i, &own);
        note_arm(&row, arm, own.object);
        if (i)
            write_comparison(&row, i);
        log->failed |= is_wrong(&row, i) && !is_undecided(&row);
    }
    log->doubtful |= is_undecided(&row);
    if (is_undecided(&row))
        note_once(log,
                  "The baseline disagrees with itself. If it reads its outputs, or writes only "
                  "a part of them, give a reset; if it varies, give a tolerance.");
    free(row.times);
    free(row.submits);
}

enum status summarise_bench(struct raw_source source, json_t *document, struct error *error)
{
    struct task_log log;
    if (task_log_open(source, document, &log, error))
        return error_status(error);
    const bool checked = json_says(log.plan, "checked");
    figure_text(&log.root, "checked_against",
                json_says(log.plan, "has_reference") ? "reference" : "baseline",
                checked ? NULL : UNCHECKED);
    figure_copy(&log.root, log.plan, "tolerance", "the record ends before it");
    figure_text(&log.root, "l2", condition_of(&log), NULL);
    figure_real(&log.root, "threshold_percent", json_get_number(log.plan, "threshold") * 100, NULL);
    figure_copy(&log.root, log.plan, "seed", "the record ends before it");
    if (!checked)
        figures_note(&log.root, "No output was checked, so a faster callable may be wrong.");
    if (json_says(log.plan, "cold") && log.on_host)
        figures_note(&log.root, "No cache was emptied, because " ON_THE_HOST ".");
    figures_list(&log.root, "comparisons");
    figures_list(&log.root, "rows");
    size_t index;
    const json_t *entry;
    json_array_foreach(log.entries, index, entry) {
        if (journal_entry_is(entry, "row"))
            write_row(&log, entry);
    }
    json_object_set_new(
        document, "scopes",
        json_pack("{ss}", "comparisons",
                  log.on_host ? "wall time of one call, without its reset; measured"
                              : "device time of one call on every stream of the context, without "
                                "its reset; measured"));
    return task_log_close(&log, error);
}
