/* The audit, on one screen. */
#include <string.h>

#include "analysis/ratios.h"
#include "base/macros.h"
#include "report/views/parts.h"
#include "summary/gate.h"

enum { SCREEN_PHASES = 10, SCREEN_KERNELS = 6, SCREEN_COUNTERS = 4, DEEPEST_INDENT = 6 };
enum { PAGE_PHASES = 40, PAGE_KERNELS = 20 };

void view_ending(const json_t *run, struct view *view)
{
    const int signal = small_number(run, "program.signal");
    const int stop = small_number(run, "program.stop_signal");
    const char *stopper = words(run, "program.stopped_by");
    struct text how = {0};
    if (json_is_true(figure_find(run, "program.timed_out")))
        text_add(&how, "by --timeout");
    else if (strcmp(stopper, "exit-after") == 0)
        text_add(&how, "by --exit-after");
    else if (signal)
        text_printf(&how, "by signal %d (%s)", signal, strsignal(signal));
    else if (number(run, "program.exit_status") != 0 || stop)
        text_printf(&how, "with exit status %.0f", number(run, "program.exit_status"));

    const bool obeyed = strcmp(stopper, "user") == 0;
    if (stop && stop != signal)
        text_printf(&how, ", after the user's signal %d (%s)", stop, strsignal(stop));
    if (obeyed)
        text_add(&how, ": stopped by the user");
    if (how.length) {
        view_take_fact(view, "Ended", &how);
        view_lead(view);
    }
    if (obeyed && number(run, "program.exit_status") != 0 &&
        strcmp(gate_measured_status(run), "failed") == 0) {
        view->verdict = "stopped";
        view->tone = TONE_PLAIN;
    }
}

static void view_window(const json_t *run, struct view *view)
{
    if (has(run, "window.begin_seconds")) {
        view_fact(view, "Window", "from %s to %s into the run; all figures cover it alone",
                  number(run, "window.begin_seconds") > 0
                      ? shown(run, "window.begin_seconds", format_seconds).text
                      : "the start",
                  shown(run, "window.end_seconds", format_seconds).text);
        view_lead(view);
    }
}

static void view_time(const json_t *run, struct view *view)
{
    struct text list = {0};
    if (has(run, "range.host_seconds")) {
        view_fact(view, "Range", "'%s', %s time%s, in a run of %s; all figures cover it alone",
                  words(run, "range.name"), shown(run, "range.count", format_number).text,
                  number(run, "range.count") == 1 ? "" : "s",
                  shown(run, "program.wall_seconds", format_seconds).text);
        view_lead(view);
    }
    mention(&list, "", run, "wall_seconds", format_seconds, " wall");
    mention(&list, "CPU ", run, "cpu.percent", format_percent, " of one core");
    mention(&list, "", run, "host_memory.peak_bytes", format_bytes, " peak memory");
    view_take_fact(view, "Host", &list);

    size_t index;
    const json_t *device;
    json_array_foreach(json_object_get(run, "devices"), index, device) {
        if (!json_is_true(json_object_get(device, "is_gpu")))
            view_fact(view, "Device", "%s (not a GPU)", words(device, "name"));
    }
}

static void view_work(const json_t *run, struct view *view)
{
    struct text list = {0};
    mention(&list, "", run, "launches", format_number, " of kernels");
    mention(&list, "", run, "graph_launches", format_number, " of graphs");
    if (number(run, "graph_kernel_launches") > 0)
        text_printf(&list, " (which ran %s kernels)",
                    shown(run, "graph_kernel_launches", format_number).text);
    view_take_fact(view, "Launches", &list);

    mention(&list, "", run, "copies.host_to_device_bytes", format_bytes, " to the device");
    mention(&list, "", run, "copies.device_to_host_bytes", format_bytes, " back");
    mention(&list, "", run, "copies.device_to_device_bytes", format_bytes, " within it");
    view_take_fact(view, "Copies", &list);

    if (has(run, "waits.count"))
        view_fact(
            view, "Waits", "%s by the host, for %s (%s of wall time)",
            shown(run, "waits.count", format_number).text,
            shown(run, "waits.seconds", format_seconds).text,
            format_percent(100 * number(run, "waits.seconds") / number(run, "wall_seconds")).text);

    mention(&list, "", run, "device_time.busy_seconds", format_seconds, " busy");
    if (has(run, "device_time.idle_seconds"))
        text_printf(&list, ", %s idle in %s gaps (longest %s)",
                    shown(run, "device_time.idle_seconds", format_seconds).text,
                    shown(run, "device_time.gaps", format_number).text,
                    shown(run, "device_time.longest_gap_seconds", format_seconds).text);
    if (number(run, "device_time.missing_records") > 0)
        text_add(&list, " at least");
    view_take_fact(view, "Device time", &list);
}

static void view_marks(const json_t *run, bool in_full, struct view *view)
{
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(run, "counters"), index, item) {
        if (in_full || index < SCREEN_COUNTERS)
            view_fact(view, index ? "" : "Rates", "%s: %s a second, %s in all", words(item, "name"),
                      shown(item, "per_second", format_number).text,
                      shown(item, "total", format_number).text);
    }
    if (!in_full && index > SCREEN_COUNTERS)
        view_fact(view, "", "and %zu more: see `assay report --full`", index - SCREEN_COUNTERS);
    if (has(run, "real_time_factor"))
        view_fact(view, "Simulated", "%s, real-time factor %s (wall time / simulated time)",
                  shown(run, "simulated_seconds", format_seconds).text,
                  shown(run, "real_time_factor", format_number).text);
    json_array_foreach(json_object_get(run, "digests"), index, item) {
        if (in_full || index < SCREEN_COUNTERS)
            view_fact(view, index ? "" : "Digests", "%s: %s", words(item, "name"),
                      words(item, "xxh3_128"));
    }
    if (!in_full && index > SCREEN_COUNTERS)
        view_fact(view, "", "and %zu more: see `assay report --full`", index - SCREEN_COUNTERS);
}

double least_of_longest_phases(const json_t *phases, size_t how_many)
{
    const size_t count = json_array_size(phases);
    double *seconds = count > how_many ? calloc(count, sizeof *seconds) : NULL;
    if (!seconds)
        return 0;
    for (size_t i = 0; i < count; i++)
        seconds[i] = number(json_array_get(phases, i), "host_seconds");
    sort_doubles(seconds, count);
    const double threshold = seconds[count - how_many];
    free(seconds);
    return threshold;
}

int phase_indent(const json_t *phase)
{
    const double depth = MAX(number(phase, "depth"), 0);
    return 2 * (int)MIN(depth, DEEPEST_INDENT);
}

static void view_phase_counters(const json_t *phase, int indent, struct view *view)
{
    struct text list = {0};
    size_t index;
    const json_t *counter;
    json_array_foreach(json_object_get(phase, "counters"), index, counter)
        text_join(&list, ", ", "%s %s", shown(counter, "total", format_number).text,
                  words(counter, "name"));
    if (list.length) {
        view_row(view);
        view_cell(view, "%*s(%s)", indent + 2, "", text_string(&list));
    }
    text_free(&list);
}

static void view_phases(const json_t *run, bool in_full, struct view *view)
{
    const json_t *phases = json_object_get(run, "phases"), *phase;
    if (!json_array_size(phases))
        return;
    const struct {
        const char *heading, *key;
        formatter *format;
        bool wanted;
    } columns[] = {
        {"count", "count", format_number, true},
        {"host", "host_seconds", format_seconds, true},
        {"waiting", "wait_seconds", format_seconds, has(run, "launches")},
        {"launches", "launches", format_number, has(run, "launches")},
        {"graphs", "graph_launches", format_number, number(run, "graph_launches") > 0},
        {"device", "device_seconds", format_seconds, has(run, "device_time.busy_seconds")},
    };
    view_block(view, BLOCK_TABLE, "Phases (host time submits work; it is not device time)");
    view_row(view);
    view_cell(view, "phase");
    for (size_t i = 0; i < LENGTH(columns); i++) {
        if (columns[i].wanted)
            view_cell(view, "%s", columns[i].heading);
    }
    const size_t room = view->illustrated ? PAGE_PHASES : SCREEN_PHASES;
    const double threshold = in_full ? 0 : least_of_longest_phases(phases, room);
    size_t index, rows = 0;
    json_array_foreach(phases, index, phase) {
        if (!in_full && (number(phase, "host_seconds") < threshold || rows == room))
            continue;
        rows++;
        const int indent = phase_indent(phase);
        view_row(view);
        view_cell(view, "%*s%s", indent, "", words(phase, "name"));
        for (size_t i = 0; i < LENGTH(columns); i++) {
            if (columns[i].wanted)
                view_cell(view, "%s", shown(phase, columns[i].key, columns[i].format).text);
        }
        if (in_full)
            view_phase_counters(phase, indent, view);
    }
    view_rest(view, index - rows);
}

static void view_kernels(const json_t *run, bool in_full, struct view *view)
{
    const json_t *kernels = json_object_get(run, "kernels");
    const size_t count = json_array_size(kernels);
    const size_t rows =
        in_full ? count : MIN(count, view->illustrated ? PAGE_KERNELS : SCREEN_KERNELS);
    if (!count)
        return;
    const bool timed = has(run, "device_time.kernel_seconds");
    view_block(view, BLOCK_TABLE, timed ? "Kernels (device time)" : "Kernels (launches)");
    view_row(view);
    static const char *const headings[] = {"kernel", "count", "mean", "total", "share"};
    for (size_t i = 0; i < (timed ? LENGTH(headings) : 2); i++)
        view_cell(view, "%s", headings[i]);
    for (size_t i = 0; i < rows; i++) {
        const json_t *kernel = json_array_get(kernels, i);
        const double seconds = number(kernel, "device_seconds");
        const double all_seconds = MAX(number(run, "device_time.kernel_seconds"), 1e-12);
        view_row(view);
        view_cell(view, "%s", words(kernel, "name"));
        view_cell(view, "%s", shown(kernel, "count", format_number).text);
        if (!timed)
            continue;
        view_cell(view, "%s", format_seconds(seconds / number(kernel, "count")).text);
        view_cell(view, "%s", format_seconds(seconds).text);
        view_cell(view, "%s", format_percent(100 * seconds / all_seconds).text);
        view_bar(view, seconds, all_seconds);
    }
    view_rest(view, count - rows);
}

static void view_missing(const json_t *run, struct view *view)
{
    struct wanted_figure wanted[8] = {
        {"wall_seconds", "time"},
        {"launches", "launches, waits"},
        {"copies.bytes", "copies"},
        {"phases", "phases"},
    };
    size_t count = 4;
    if (json_array_size(json_object_get(run, "kernels")))
        wanted[count++] = (struct wanted_figure){"device_time", "kernels' times"};
    else if (!strstr(json_get_text(json_object_get(run, "unavailable"), "kernels"),
                     "add --kernels"))
        wanted[count++] = (struct wanted_figure){"kernels", "kernels"};
    bool any_gpu = false;
    size_t index;
    const json_t *device;
    json_array_foreach(json_object_get(run, "devices"), index, device)
        any_gpu |= json_is_true(json_object_get(device, "is_gpu"));
    if (!any_gpu)
        wanted[count++] =
            (struct wanted_figure){"energy.joules", "GPU utilisation, memory, energy"};
    if (has(run, "program.wall_seconds") && strcmp(gate_measured_status(run), "error") == 0)
        return;
    view_unavailable(view, run, "", wanted, count);
}

static void view_highlights(const json_t *run, struct view *view)
{
    view_highlight_figure(view, "wall time", run, "wall_seconds", format_seconds);
    view_highlight_figure(view, "device busy", run, "device_time.busy_seconds", format_seconds);
    view_highlight_figure(view, "kernel launches", run, "launches", format_number);
    if (number(run, "graph_launches") > 0)
        view_highlight_figure(view, "graph launches", run, "graph_launches", format_number);
    view_highlight_figure(view, "peak device memory", run, "memory.peak_bytes", format_bytes);
    view_highlight_figure(view, "energy, whole device", run, "energy.joules", format_joules);
}

void view_run(const json_t *document, bool in_full, struct view *view)
{
    add_command(&view->title, figure_find(document, "provenance.command"));
    view_highlights(document, view);
    view_block(view, BLOCK_FACTS, "%s", "");
    view_ending(document, view);
    view_window(document, view);
    view_time(document, view);
    view_work(document, view);
    view_marks(document, in_full, view);
    view_devices(document, view);
    view_hardware_counters(document, view);
    view_memory(document, in_full, view);
    view_wait_lines(document, in_full, view);
    view_phases(document, in_full, view);
    view_kernels(document, in_full, view);
    view_run_snapshots(document, in_full, view);
    view_by_rank(json_object_get(document, "by_rank"), in_full, view);
    view_block(view, BLOCK_FACTS, "%s", "");
    view_missing(document, view);
    view_notes(view, document);
    if (*words(document, "diagnosis.text")) {
        view_fact(view, "Diagnosis", "%s", words(document, "diagnosis.text"));
        view_lead(view);
    }
}
