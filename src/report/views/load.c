/* The view of `assay load`: a table for each state of the page cache, and what to use. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "report/views/parts.h"
#include "summary/gate.h"

static struct quantity format_gigabytes(double bytes)
{
    return format_number(bytes / 1e9);
}

static struct quantity format_share(double share)
{
    return format_percent(100 * share);
}

/* A tuned method's name holds its settings, which would be cut off in a table. */
static struct quantity short_name(const json_t *method, size_t index)
{
    struct quantity name;
    if (strchr(words(method, "name"), '='))
        snprintf(name.text, sizeof name.text, "auto #%zu", index);
    else
        snprintf(name.text, sizeof name.text, "%s", words(method, "name"));
    return name;
}

static void view_subject(const json_t *load, struct view *view)
{
    struct text text = {0};
    view_block(view, BLOCK_FACTS, "%s", "");
    mention(&text, "", load, "selection.size_bytes", format_bytes, "");
    if (text.length)
        text_printf(&text, " in %s of %s tensors",
                    shown(load, "selection.tensor_count", format_number).text,
                    shown(load, "checkpoint.tensor_count", format_number).text);
    if (*words(load, "device.id"))
        text_printf(&text, ", to %s", words(load, "device.id"));
    if (*words(load, "device.name"))
        text_printf(&text, " (%s)", words(load, "device.name"));
    view_take_fact(view, "Load", &text);
    if (has(load, "limit.bytes_per_second"))
        view_fact(view, "Limit", "%s GB/s: %s of %s",
                  shown(load, "limit.bytes_per_second", format_gigabytes).text,
                  words(load, "limit.kind"), shown(load, "limit.size_bytes", format_bytes).text);
    mention(&text, "", load, "verified_runs", format_number, " runs had the right bytes");
    if (number(load, "mismatched_runs") > 0)
        mention(&text, "", load, "mismatched_runs", format_number, " had not");
    view_take_fact(view, "Verified", &text);
    size_t index;
    const json_t *method;
    json_array_foreach(
        json_object_get(json_array_get(json_object_get(load, "conditions"), 0), "methods"), index,
        method) {
        if (strchr(words(method, "name"), '='))
            view_fact(view, short_name(method, index).text, "%s", words(method, "name"));
    }
}

static const json_t *comparison_of(const json_t *load, const json_t *condition, const char *method)
{
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(load, "comparisons"), index, item) {
        if (strcmp(words(item, "condition"), words(condition, "name")) == 0 &&
            strcmp(words(item, "candidate"), method) == 0)
            return item;
    }
    return NULL;
}

static void view_rates_picture(const json_t *load, const json_t *condition, struct view *view)
{
    struct picture picture = {PICTURE_BARS, .extent = number(load, "limit.bytes_per_second")};
    size_t index;
    const json_t *method;
    json_array_foreach(json_object_get(condition, "methods"), index, method)
        picture_add_series(
            &picture, has(method, "bytes_per_second") ? number(method, "bytes_per_second") : NAN,
            format_byte_rate, "%s", short_name(method, index).text);
    view_picture(view, &picture);
}

static void view_rates(const json_t *load, const json_t *condition, struct view *view)
{
    view_block(view, BLOCK_TABLE, "%s, with %s resident",
               strcmp(words(condition, "name"), "warm") == 0 ? "Warm" : "Evicted",
               has(condition, "resident_share")
                   ? shown(condition, "resident_share", format_share).text
                   : "an unknown share");
    view_rates_picture(load, condition, view);
    view_row(view);
    static const char *const headings[] = {"method",    "GB/s",  "of limit",     "time",
                                           "preparing", "ratio", "95% interval", "speed"};
    for (size_t i = 0; i < LENGTH(headings); i++)
        view_cell(view, "%s", headings[i]);
    size_t index;
    const json_t *method;
    json_array_foreach(json_object_get(condition, "methods"), index, method) {
        const json_t *comparison = comparison_of(load, condition, words(method, "name"));
        view_row(view);
        view_cell(view, "%s", short_name(method, index).text);
        view_cell(view, "%s", shown(method, "bytes_per_second", format_gigabytes).text);
        view_cell(view, "%s", shown(method, "share_of_limit", format_share).text);
        view_cell(view, "%s", shown(method, "median_seconds", format_seconds).text);
        view_cell(view, "%s", shown(method, "preparation_seconds", format_seconds).text);
        if (!comparison)
            continue;
        view_cell(view, "%s", shown(comparison, "median_ratio", format_number).text);
        if (has(comparison, "ci_low"))
            view_cell(view, "%s to %s", shown(comparison, "ci_low", format_number).text,
                      shown(comparison, "ci_high", format_number).text);
        else
            view_cell(view, "-");
        view_cell(view, "%s", words(comparison, "speed"));
        view_comparison_mark(comparison, view);
    }
}

static void view_advice(const json_t *condition, bool in_full, struct view *view)
{
    const char *state = words(condition, "name"), *chosen = words(condition, "recommended");
    const char *proof = json_is_true(json_object_get(condition, "beats_none"))
                            ? "it is faster than none"
                        : strcmp(chosen, "none") == 0 ? "no method had a lower median"
                                                      : "it isn't shown to be faster than none";
    if (*chosen) {
        view_fact(view, "Use", "%s when %s: %s, in %s %s", chosen, state, proof,
                  shown(condition, "pairs", format_number).text,
                  number(condition, "pairs") == 1 ? "pair" : "pairs");
        view_lead(view);
    }
    size_t index;
    const json_t *method;
    json_array_foreach(json_object_get(condition, "methods"), index, method) {
        const char *name = words(method, "name");
        if (has(method, "threads") && (in_full || strcmp(name, chosen) == 0))
            view_fact(view, "", "%s had %s threads and slots of %s, and read %s directly", name,
                      shown(method, "threads", format_number).text,
                      shown(method, "slot_bytes", format_bytes).text,
                      shown(method, "direct_bytes", format_bytes).text);
        if (*words(method, "fallback"))
            view_fact(view, "Fallback", "%s when %s: %s", name, state, words(method, "fallback"));
    }
}

void view_load(const json_t *document, bool in_full, struct view *view)
{
    const json_t *conditions = json_object_get(document, "conditions"), *condition, *comparison;
    size_t index;
    text_add(&view->title, words(document, "checkpoint.path"));
    view_subject(document, view);
    json_array_foreach(conditions, index, condition) {
        if (*words(condition, "recommended"))
            view_rates(document, condition, view);
    }
    view_block(view, BLOCK_FACTS, "%s", "");
    json_array_foreach(conditions, index, condition)
        view_advice(condition, in_full, view);
    view_fact(view, "Scope", "%s", words(document, "scopes.selection"));
    static const struct wanted_figure wanted[] = {
        {"conditions[warm].resident_share", "warm share"},
        {"conditions[evicted].resident_share", "evicted share"}};
    if (strcmp(gate_measured_status(document), "passed") == 0)
        view_unavailable(view, document, "", wanted, LENGTH(wanted));
    json_array_foreach(json_object_get(document, "comparisons"), index, comparison) {
        if (has(comparison, "median_ratio") && !has(comparison, "ci_low")) {
            view_fact(view, "Note",
                      "An interval needs more pairs: give --pairs 12, or a longer --budget.");
            break;
        }
    }
    if (*words(document, "error")) {
        view_fact(view, "Error", "%s", words(document, "error"));
        view_tone(view, TONE_BAD);
        view_lead(view);
    }
    view_notes(view, document);
}
