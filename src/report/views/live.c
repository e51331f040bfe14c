#include "report/views/live.h"

#include <math.h>

#include "report/views/parts.h"

static void add_known(struct text *list, const char *before, double value, formatter *format,
                      const char *after)
{
    if (!isnan(value))
        text_join(list, ", ", "%s%s%s", before, format(value).text, after);
}

static void add_title(const struct live_figures *figures, struct text *title)
{
    const long seconds = (long)figures->elapsed_seconds;
    const bool counts_down = !isnan(figures->seconds_to_edge);
    text_printf(title, "assay %ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (figures->window == LIVE_AFTER_WINDOW)
        text_add(title, ", the window has closed");
    else if (figures->window != LIVE_NO_WINDOW && counts_down)
        text_printf(title, ", the window %s in %.0f s",
                    figures->window == LIVE_IN_WINDOW ? "closes" : "opens",
                    ceil(figures->seconds_to_edge));
    else if (figures->window == LIVE_IN_WINDOW)
        text_add(title, ", the window is open");
}

void view_live(const struct live_figures *figures, struct view *view)
{
    struct text list = {0};
    add_title(figures, &view->title);
    view_block(view, BLOCK_FACTS, "%s", "");

    add_known(&list, "", figures->launches_per_second, format_number, " kernels/s");
    if (figures->graph_launches_per_second > 0)
        add_known(&list, "", figures->graph_launches_per_second, format_number, " graphs/s");
    add_known(&list, "", figures->launches, format_number,
              figures->launches == 1 ? " kernel so far" : " kernels so far");
    view_take_fact(view, "Launches", &list);

    add_known(&list, "CPU ", figures->cpu_percent, format_percent, " of one core");
    add_known(&list, "", figures->host_bytes, format_bytes, "");
    add_known(&list, "waiting ", figures->wait_percent < 0 ? 0 : figures->wait_percent,
              format_percent, " of the time");
    view_take_fact(view, "Host", &list);

    add_known(&list, "", figures->ledger_bytes, format_bytes, " in the ledger");
    add_known(&list, "", figures->utilisation_percent, format_percent, " busy");
    add_known(&list, "", figures->watts, format_number, " W");
    add_known(&list, "", figures->used_bytes, format_bytes, " used in all");
    view_take_fact(view, figures->gpus > 1 ? "Devices" : "Device", &list);

    for (size_t i = 0; i < figures->counter_count; i++)
        text_join(&list, ", ", "%s %s/s", format_number(figures->counters[i].per_second).text,
                  figures->counters[i].name);
    view_take_fact(view, "Rates", &list);
}
