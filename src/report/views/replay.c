/* A replay: a row for each launch, why any didn't pass, and each arm's resources and hashes. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "report/views/parts.h"

enum { SCREEN_LAUNCHES = 24, SCREEN_REASONS = 8, SCREEN_DETAILS = 5 };

static const char *const roles[] = {"baseline", "control", "candidate"};

static bool has_passed(const json_t *launch)
{
    return strcmp(words(launch, "status"), "passed") == 0;
}

static const json_t *comparison_of(const json_t *replay, size_t position)
{
    return json_array_get(json_object_get(replay, "comparisons"), position);
}

struct quantity format_fine_ratio(double ratio)
{
    struct quantity quantity;
    snprintf(quantity.text, sizeof quantity.text, ratio < 10 ? "%.4f" : "%.4g", ratio);
    return quantity;
}

static void view_summary(const json_t *replay, struct view *view)
{
    view_block(view, BLOCK_FACTS, "%s", "");
    view_tally(view, "Launches", json_object_get(replay, "launches"), "outcome");
    if (view->illustrated)
        view_tally(view, "Speed", json_object_get(replay, "comparisons"), "speed");
    if (*words(replay, "device.name"))
        view_fact(view, "Device", "%s (%s)", words(replay, "device.name"),
                  words(replay, "device.id"));
    view_lead_all(view);
}

static void view_name(const json_t *launch, struct view *view)
{
    view_row(view);
    view_cell(view, "%.0f %s", number(launch, "index"), words(launch, "name"));
}

static void view_launches(const json_t *replay, bool in_full, struct view *view)
{
    const json_t *launches = json_object_get(replay, "launches"), *launch;
    const bool crowded = !in_full && json_array_size(launches) > SCREEN_LAUNCHES;
    size_t index, rows = 0;
    view_block(view, BLOCK_TABLE, "%s", "");
    json_array_foreach(launches, index, launch) {
        if (crowded && (has_passed(launch) || rows == SCREEN_LAUNCHES))
            continue;
        if (!rows++) {
            static const char *const headings[] = {"launch", "outcome", "bits", "changed",
                                                   "poisoned"};
            view_row(view);
            for (size_t i = 0; i < LENGTH(headings); i++)
                view_cell(view, "%s", headings[i]);
        }
        const json_t *exact = figure_find(launch, comparison_of(replay, index) ? "candidate.exact"
                                                                               : "baseline.exact");
        view_name(launch, view);
        view_cell(view, "%s", words(launch, "outcome"));
        view_cell(view, "%s",
                  json_is_true(exact)    ? "equal"
                  : json_is_false(exact) ? "differ"
                                         : "-");
        view_cell(view, "%s", shown(launch, "changed_bytes", format_bytes).text);
        view_cell(view, "%s", shown(launch, "poisoned_bytes", format_bytes).text);
        view_tone(view, has_passed(launch) ? TONE_PLAIN : tone_of_status(words(launch, "status")));
    }
    view_rest(view, index - rows);
}

static void view_times(const json_t *replay, bool in_full, struct view *view)
{
    const json_t *launch;
    size_t index, rows = 0;
    json_array_foreach(json_object_get(replay, "launches"), index, launch) {
        const json_t *comparison = comparison_of(replay, index);
        const char *reference =
            json_is_object(json_object_get(launch, "control")) ? "control" : "baseline";
        if (!has(comparison, "median_ratio") || (rows++ >= SCREEN_LAUNCHES && !in_full))
            continue;
        if (rows == 1) {
            const char *const headings[] = {"launch", reference, "candidate", "ratio",
                                            "95%",    "pairs",   "speed"};
            view_block(view, BLOCK_TABLE, "Device time (medians; L2 %s)",
                       words(replay, "timing.l2"));
            view_row(view);
            for (size_t i = 0; i < LENGTH(headings); i++)
                view_cell(view, "%s", headings[i]);
        }
        view_name(launch, view);
        view_cell(view, "%s",
                  shown(json_object_get(launch, reference), "median_seconds", format_seconds).text);
        view_cell(view, "%s", shown(launch, "candidate.median_seconds", format_seconds).text);
        view_cell(view, "%s", shown(comparison, "median_ratio", format_fine_ratio).text);
        view_cell(view, "%s–%s", shown(comparison, "ci_low", format_fine_ratio).text,
                  shown(comparison, "ci_high", format_fine_ratio).text);
        view_cell(view, "%s", shown(comparison, "pairs", format_number).text);
        view_cell(view, "%s", words(comparison, "speed"));
        view_comparison_mark(comparison, view);
    }
    view_rest(view, in_full || rows < SCREEN_LAUNCHES ? 0 : rows - SCREEN_LAUNCHES);
}

static void view_resources(const json_t *replay, bool in_full, struct view *view)
{
    static const char *const headings[] = {"arm", "registers", "spills, stack", "shared",
                                           "dynamic"};
    const json_t *launch;
    size_t index, rows = 0;
    json_array_foreach(json_object_get(replay, "launches"), index, launch) {
        for (size_t role = 0; role < LENGTH(roles) && (in_full || index < SCREEN_DETAILS); role++) {
            const json_t *arm = json_object_get(launch, roles[role]);
            if (!*words(arm, "entry") || (!in_full && !comparison_of(replay, index)))
                continue;
            if (!rows++) {
                view_block(view, BLOCK_TABLE, "%s", "");
                view_row(view);
                for (size_t i = 0; i < LENGTH(headings); i++)
                    view_cell(view, "%s", headings[i]);
            }
            view_row(view);
            view_cell(view, "%.0f %s", number(launch, "index"), roles[role]);
            view_cell(view, "%s", shown(arm, "registers", format_number).text);
            view_cell(view, "%s", shown(arm, "local_bytes", format_bytes).text);
            view_cell(view, "%s", shown(arm, "static_shared_bytes", format_bytes).text);
            view_cell(view, "%s", shown(arm, "dynamic_shared_bytes", format_bytes).text);
        }
    }
}

static void view_hash(struct view *view, const char *label, const json_t *root, const char *path)
{
    if (*words(root, path))
        view_fact(view, label, "%s", words(root, path));
}

static void view_details(const json_t *launch, struct view *view)
{
    const json_t *arm = json_object_get(launch, "candidate"), *output;
    arm = json_is_object(arm) ? arm : json_object_get(launch, "baseline");
    view_block(view, BLOCK_FACTS, "SHA-256, launch %.0f", number(launch, "index"));
    view_hash(view, "Module", arm, "module_sha256");
    view_hash(view, "Reference", launch, "reference_sha256");
    view_hash(view, "Result", arm, "result_sha256");
    size_t index;
    json_array_foreach(json_object_get(arm, "views"), index, output) {
        struct text list = {0};
        mention(&list, "", output, "differing_count", format_number,
                number(output, "differing_count") == 1 ? " element differs" : " elements differ");
        mention(&list, "by at most ", output, "max_absolute_error", format_number, "");
        mention(&list, "PSNR ", output, "psnr_db", format_number, " dB");
        view_hash(view, words(output, "name"), output, "sha256");
        if (number(output, "differing_count") > 0)
            view_take_fact(view, "", &list);
        text_free(&list);
    }
}

static void add_members(struct text *out, const json_t *object, const char *between)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value)
        text_join(out, ", ", "%s%s%s", key, between, either(json_string_value(value), "?"));
}

/* Much of it was inferred, so the user should see it. */
static void view_triton(const json_t *launch, const char *role, struct view *view)
{
    const json_t *triton = json_object_get(json_object_get(launch, role), "triton");
    if (!triton)
        return;
    struct text signature = {0}, constants = {0};
    add_members(&signature, json_object_get(triton, "signature"), ": ");
    add_members(&constants, json_object_get(triton, "constants"), "=");
    view_block(view, BLOCK_FACTS, "Triton %s, %s of launch %.0f", words(triton, "version"), role,
               number(launch, "index"));
    view_take_fact(view, "Arguments", &signature);
    view_take_fact(view, "Constants", &constants);
    view_fact(view, "Launch", "grid %.0f,%.0f,%.0f, %.0f warps, %.0f stages",
              number(triton, "grid[0]"), number(triton, "grid[1]"), number(triton, "grid[2]"),
              number(triton, "num_warps"), number(triton, "num_stages"));
    text_free(&signature);
    text_free(&constants);
}

static void view_reasons(const json_t *replay, bool in_full, struct view *view)
{
    const json_t *launch;
    size_t index, rows = 0;
    view_block(view, BLOCK_FACTS, "%s", "");
    json_array_foreach(json_object_get(replay, "launches"), index, launch) {
        char label[32];
        snprintf(label, sizeof label, "Launch %.0f", number(launch, "index"));
        if (*words(launch, "reason") && (rows++ < SCREEN_REASONS || in_full))
            view_fact(view, label, "%s", words(launch, "reason"));
    }
    if (!in_full && rows > SCREEN_REASONS)
        view_fact(view, "", "and %zu more: see `assay report --full`", rows - SCREEN_REASONS);
    view_lead_all(view);
}

static void view_map(const json_t *launch, const char *role, const json_t *output,
                     const char *quote, size_t *room, struct view *view)
{
    if (!json_object_get(output, "failing_map") || !*room)
        return;
    --*room;
    view_block(view, BLOCK_FACTS, "Launch %.0f: where the %s's %s%s%s is wrong",
               number(launch, "index"), role, quote, words(output, "name"), quote);
    view_map_picture(output, view);
}

static void view_maps(const json_t *replay, bool in_full, struct view *view)
{
    const json_t *launch, *output;
    size_t index, position, room = in_full ? SIZE_MAX : SCREEN_DETAILS;
    json_array_foreach(json_object_get(replay, "launches"), index, launch) {
        for (size_t role = 0; role < LENGTH(roles); role++) {
            const json_t *arm = json_object_get(launch, roles[role]);
            json_array_foreach(json_object_get(arm, "views"), position, output)
                view_map(launch, roles[role], output, "'", &room, view);
            view_map(launch, roles[role], figure_find(arm, "first_difference.buffer"), "", &room,
                     view);
        }
    }
}

void view_replay(const json_t *document, bool in_full, struct view *view)
{
    const json_t *launches = json_object_get(document, "launches"), *launch;
    size_t index;
    text_add(&view->title, words(document, "capture.path"));
    view_summary(document, view);
    view_launches(document, in_full, view);
    view_maps(document, in_full, view);
    view_times(document, in_full, view);
    view_resources(document, in_full, view);
    json_array_foreach(launches, index, launch) {
        for (size_t role = 0; role < LENGTH(roles) && (in_full || index < SCREEN_DETAILS); role++)
            view_triton(launch, roles[role], view);
        if (in_full || json_array_size(launches) == 1)
            view_details(launch, view);
    }
    view_reasons(document, in_full, view);
    view_notes(view, document);
}
