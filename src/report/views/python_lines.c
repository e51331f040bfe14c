/* Device memory and the host's waits, by line of Python. */
#include <string.h>

#include "report/views/parts.h"

enum { SCREEN_MEMORY_LINES = 6, SCREEN_WAIT_LINES = 3 };

static void add_place(struct text *out, const json_t *place, bool in_full)
{
    const char *file = words(place, "file");
    if (*file)
        text_printf(out, "%s:%.0f in %s", in_full ? file : base_name(file), number(place, "line"),
                    words(place, "function"));
    else
        text_add(out, "outside Python");
}

/* The screen has room for the largest of the libraries' frames under a line. */
static void add_line(struct text *out, const json_t *line, bool in_full, const char *key,
                     formatter *format)
{
    size_t index;
    const json_t *via;
    add_place(out, line, in_full);
    json_array_foreach(json_object_get(line, "via"), index, via) {
        if (index && !in_full)
            break;
        text_add(out, index ? ", " : "; via ");
        add_place(out, via, in_full);
        if (number(via, key) != number(line, key))
            text_printf(out, " (%s)", shown(via, key, format).text);
    }
}

static void view_unshown(struct view *view, const json_t *lines, size_t shown_count)
{
    if (json_array_size(lines) > shown_count)
        view_fact(view, "", "and %zu more", json_array_size(lines) - shown_count);
}

void view_memory_lines(const json_t *state, const char *moment, bool in_full, struct view *view)
{
    const json_t *lines = json_object_get(state, "python_lines"), *line;
    struct text text = {0};
    size_t index;
    view_block(view, BLOCK_FACTS, "Device memory by Python line, %s", moment);
    json_array_foreach(lines, index, line) {
        if (!in_full && index == SCREEN_MEMORY_LINES)
            break;
        const char *kind = words(line, "kind");
        text_printf(&text, "%s at ", strcmp(kind, "graph_pool") == 0 ? "graph pool" : kind);
        add_line(&text, line, in_full, "bytes", format_bytes);
        view_take_fact(view, shown(line, "bytes", format_bytes).text, &text);
    }
    view_unshown(view, lines, index);
}

void view_wait_lines(const json_t *run, bool in_full, struct view *view)
{
    const json_t *lines = figure_find(run, "waits.python_lines"), *line;
    struct text text = {0};
    size_t index;
    if (!lines || !has(run, "waits.count"))
        return;
    view_block(view, BLOCK_FACTS, "Waits by Python line");
    json_array_foreach(lines, index, line) {
        if (!in_full && index == SCREEN_WAIT_LINES)
            break;
        text_printf(&text, "%s wait%s at ", shown(line, "count", format_number).text,
                    number(line, "count") == 1 ? "" : "s");
        add_line(&text, line, in_full, "seconds", format_seconds);
        view_take_fact(view, shown(line, "seconds", format_seconds).text, &text);
    }
    view_unshown(view, lines, index);
    view_unavailable(view, run, "", &(struct wanted_figure){"waits.python_lines", "Python lines"},
                     1);
}
