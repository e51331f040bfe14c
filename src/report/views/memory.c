/* Who holds the device's memory: a ledger's tree at a few moments, side by side. */
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "report/views/parts.h"

enum { MOST_COLUMNS = 4, SCREEN_SITES = 3, SCREEN_PHASES = 4, LONGEST_FRAME = 60 };

struct column {
    const char *heading;
    const json_t *state;
};

struct columns {
    struct column items[MOST_COLUMNS];
    size_t count;
};

struct page {
    const json_t *run, *ledger;
    size_t index; /* the ledger's */
    bool in_full;
    struct view *view;
};

static void view_figure(struct view *view, const struct columns *columns, const char *label,
                        const char *path, bool even_if_zero)
{
    bool wanted = false;
    for (size_t i = 0; i < columns->count; i++)
        wanted |= even_if_zero ? has(columns->items[i].state, path)
                               : number(columns->items[i].state, path) != 0;
    if (!wanted)
        return;
    view_row(view);
    view_cell(view, "%s", label);
    for (size_t i = 0; i < columns->count; i++)
        view_cell(view, "%s", shown(columns->items[i].state, path, format_bytes).text);
}

static const json_t *find_owner(const json_t *state, const char *name)
{
    size_t index;
    const json_t *owner;
    json_array_foreach(json_object_get(state, "owners"), index, owner) {
        if (strcmp(words(owner, "name"), name) == 0)
            return owner;
    }
    return NULL;
}

static void view_split(struct view *view, const struct columns *columns)
{
    view_figure(view, columns, "      live", "allocator.live_bytes", true);
    view_figure(view, columns, "      cached", "allocator.cached_bytes", true);
    view_figure(view, columns, "      graph pools", "allocator.graph_pool_bytes", false);
}

/* Each gets its row from the first column that has it. */
static void view_owners(const struct page *page, const struct columns *columns)
{
    struct view *view = page->view;
    for (size_t first = 0; first < columns->count; first++) {
        size_t index;
        const json_t *owner;
        json_array_foreach(json_object_get(columns->items[first].state, "owners"), index, owner) {
            const char *name = words(owner, "name");
            bool has_row = strcmp(words(owner, "kind"), "unexplained") == 0;
            for (size_t i = 0; i < first; i++)
                has_row |= find_owner(columns->items[i].state, name) != NULL;
            if (has_row)
                continue;
            view_row(view);
            view_cell(view, "    %s", name);
            for (size_t i = 0; i < columns->count; i++)
                view_cell(
                    view, "%s",
                    format_bytes(number(find_owner(columns->items[i].state, name), "bytes")).text);
            if (!view->illustrated) /* in place of the picture */
                view_bar(view, number(find_owner(columns->items[0].state, name), "bytes"),
                         number(columns->items[0].state, "program_bytes"));
            if (strcmp(name, words(page->ledger, "allocator.owner")) == 0)
                view_split(view, columns);
        }
    }
}

static void view_tree(const struct page *page, struct columns *columns)
{
    struct view *view = page->view;
    if (!columns->count)
        return;
    const bool several = json_array_size(figure_find(page->run, "memory.ledgers")) > 1;
    const bool measured = strcmp(words(page->ledger, "basis"), "process") == 0;
    struct text whose = {0};
    if (several)
        text_printf(&whose, " of %s (pid %.0f) on device %.0f", words(page->ledger, "program"),
                    number(page->ledger, "pid"), number(page->ledger, "device"));
    view_block(view, BLOCK_TABLE, "Device memory%s%s", text_string(&whose),
               measured ? "" : " (only what was asked for)");
    text_free(&whose);
    if (columns->items[0].state == json_object_get(page->ledger, "peak"))
        view_owners_picture(columns->items[0].state, view);
    view_row(view);
    view_cell(view, "owner");
    for (size_t i = 0; i < columns->count; i++) {
        const char *heading = columns->items[i].heading;
        const size_t length = utf8_prefix(heading, 11);
        view_cell(view, "%.*s%s", (int)length, heading, heading[length] ? "…" : "");
    }
    view_figure(view, columns, "the device", "total_bytes", true);
    view_figure(view, columns, "  free", "free_bytes", true);
    view_figure(view, columns, "  driver reserve", "driver_reserve_bytes", true);
    view_figure(view, columns, "  other processes", "other_processes_bytes", true);
    view_figure(view, columns, measured ? "  listed under no process" : "  can't be told apart",
                "unlisted_bytes", true);
    view_figure(view, columns, "  this program", "program_bytes", true);
    view_owners(page, columns);
    view_figure(view, columns, "    unexplained", "unexplained_bytes", true);
    view_figure(view, columns, "managed, wherever it is", "managed_bytes", false);
    view_figure(view, columns, "pinned on the host", "pinned_host_bytes", false);
    columns->count = 0;
}

/* False if there is no room for it. */
static bool add_column(const struct page *page, struct columns *columns, const char *heading,
                       const json_t *state)
{
    if (columns->count == MOST_COLUMNS && page->in_full)
        view_tree(page, columns);
    if (columns->count == MOST_COLUMNS)
        return false;
    if (json_is_object(state))
        columns->items[columns->count++] = (struct column){heading, state};
    return true;
}

/* Gives how many marks were left out. */
static size_t view_trees(const struct page *page)
{
    struct columns columns = {0};
    const json_t *failures = json_object_get(page->ledger, "failures"), *state;
    size_t index, left_out = 0;
    add_column(page, &columns, "at peak", json_object_get(page->ledger, "peak"));
    json_array_foreach(failures, index, state) {
        if (page->in_full || index + 1 == json_array_size(failures))
            add_column(page, &columns, "at failure", state);
    }
    if (page->in_full)
        add_column(page, &columns, "most live", figure_find(page->ledger, "allocator.at_peak"));
    add_column(page, &columns, "last wait", figure_find(page->ledger, "allocator.last_wait"));
    json_array_foreach(json_object_get(page->ledger, "marks"), index, state)
        left_out += !add_column(page, &columns, words(state, "name"), state);
    view_tree(page, &columns);
    return left_out;
}

/* Without as many of its namespaces as it takes to fit a line. */
static const char *shortened(const char *frame)
{
    for (const char *next; strlen(frame) > LONGEST_FRAME && (next = strstr(frame, "::")) &&
                           next < frame + strcspn(frame, "<(");)
        frame = next + strlen("::");
    return frame;
}

/* An allocator's inner frames are all alike, so the screen has the first from another library. */
static const char *telling_caller(const json_t *site)
{
    const char *label = words(site, "label"), *file = strrchr(label, '(');
    size_t index;
    const json_t *frame;
    json_array_foreach(json_object_get(site, "frames"), index, frame) {
        const char *caller = words(frame, "");
        if (strcmp(caller, label) != 0 && !(file && ends_with(caller, file)))
            return caller;
    }
    return NULL;
}

static void add_site(const struct page *page, struct text *out, const json_t *user)
{
    const json_t *site = json_array_get(figure_find(page->run, "memory.sites"),
                                        (size_t)json_integer_value(json_object_get(user, "site")));
    const char *label = words(site, "label");
    const char *line = words(site, "python_line");
    if (*line && !page->in_full) {
        text_add(out, base_name(line));
        return;
    }
    if (!page->in_full) {
        const char *caller = telling_caller(site);
        text_printf(out, "%s%s%s", shortened(label), caller ? " ← " : "",
                    caller ? shortened(caller) : "");
        return;
    }
    size_t index;
    const json_t *frame;
    text_add(out, label);
    json_array_foreach(json_object_get(site, "frames"), index, frame) {
        if (index || strcmp(words(frame, ""), label) != 0)
            text_printf(out, " ← %s", words(frame, ""));
    }
    if (*line)
        text_printf(out, " ← %s", line);
}

static void view_failures(const struct page *page)
{
    const json_t *failures = json_object_get(page->ledger, "failures"), *failure;
    struct text text = {0};
    size_t index;
    json_array_foreach(failures, index, failure) {
        if (!page->in_full && index + 1 < json_array_size(failures))
            continue;
        if (has(failure, "requested_bytes"))
            text_printf(&text, "%s (%s)", shown(failure, "requested_bytes", format_bytes).text,
                        words(failure, "allocation"));
        else
            text_add(&text, "memory that the driver needed");
        text_printf(&text, " after %s, at ", shown(failure, "seconds", format_seconds).text);
        add_site(page, &text, failure);
        if (index + 1 == json_array_size(failures) && index)
            text_printf(&text, "; the last of %s failures",
                        shown(page->ledger, "failure_count", format_number).text);
        view_take_fact(page->view, "Refused", &text);
        view_tone(page->view, TONE_BAD);
    }
}

static void view_sites(const struct page *page)
{
    struct text text = {0};
    size_t index, rows = 0;
    const json_t *owner;
    json_array_foreach(figure_find(page->ledger, "peak.owners"), index, owner) {
        size_t rank;
        const json_t *site;
        json_array_foreach(json_object_get(owner, "sites"), rank, site) {
            if (!page->in_full && (rank || rows == SCREEN_SITES))
                break;
            text_printf(&text, "%s, %s: ", words(owner, "name"),
                        shown(site, "bytes", format_bytes).text);
            add_site(page, &text, site);
            view_take_fact(page->view, rows++ ? "" : "Largest", &text);
        }
    }
}

/* Growth in most repeats is a leak, or a cache that hasn't settled. Once or twice is warming up. */
static void view_leaks(const struct page *page)
{
    struct text text = {0};
    size_t index, rows = 0;
    const json_t *phase;
    json_array_foreach(json_object_get(page->ledger, "phases"), index, phase) {
        const double grew = number(phase, "repeats_that_grew");
        const json_t *owner = json_array_get(json_object_get(phase, "grown"), 0);
        const json_t *site = json_array_get(json_object_get(owner, "sites"), 0);
        const double bytes =
            MAX(number(phase, "growth_bytes"), number(phase, "allocated_growth_bytes"));
        if (grew < 3 || bytes <= 0 || (!page->in_full && rows == SCREEN_SITES))
            continue;
        text_printf(&text, "by %s, in %s of %s repeats of '%s'; most of all %s",
                    format_bytes(bytes).text, format_number(grew).text,
                    shown(phase, "repeats", format_number).text, words(phase, "name"),
                    words(owner, "name"));
        if (site) {
            text_add(&text, ", at ");
            add_site(page, &text, site);
        }
        view_take_fact(page->view, rows++ ? "" : "Growing", &text);
        view_tone(page->view, TONE_DOUBTFUL);
    }
}

static void view_phases(const struct page *page)
{
    static const char *const keys[] = {"born_bytes", "alive_bytes", "never_freed_bytes",
                                       "growth_bytes_per_repeat"};
    static const char *const headings[] = {"phase", "allocated", "alive at end", "never freed",
                                           "growth/repeat"};
    size_t index, rows = 0;
    const json_t *phase;
    json_array_foreach(json_object_get(page->ledger, "phases"), index, phase) {
        const bool of_note = number(phase, "alive_bytes") > 0 || number(phase, "growth_bytes") > 0;
        if (!page->in_full && (!of_note || rows++ >= SCREEN_PHASES))
            continue;
        if (page->in_full ? index == 0 : rows == 1) {
            view_block(page->view, BLOCK_TABLE, "Device memory by phase");
            view_row(page->view);
            for (size_t i = 0; i < LENGTH(headings); i++)
                view_cell(page->view, "%s", headings[i]);
        }
        view_row(page->view);
        view_cell(page->view, "%s", words(phase, "name"));
        for (size_t i = 0; i < LENGTH(keys); i++)
            view_cell(page->view, "%s", shown(phase, keys[i], format_bytes).text);
    }
    view_rest(page->view, rows > SCREEN_PHASES ? rows - SCREEN_PHASES : 0);
}

static void view_allocator(const struct page *page)
{
    const json_t *allocator = json_object_get(page->ledger, "allocator");
    char prefix[64];
    if (has(allocator, "peak_allocated_bytes"))
        view_fact(page->view, "Allocated", "at most %s in %s, after %s",
                  shown(allocator, "peak_allocated_bytes", format_bytes).text,
                  words(allocator, "owner"),
                  shown(allocator, "at_peak.seconds", format_seconds).text);
    static const struct wanted_figure wanted[] = {{"allocator", "peak allocated"},
                                                  {"peak.allocator", "live and cached memory"}};
    snprintf(prefix, sizeof prefix, "memory.ledgers[%zu].", page->index);
    view_unavailable(page->view, page->run, prefix, wanted, LENGTH(wanted));
}

/* The screen has one moment: a failure, or else the steady state, or else the peak. */
static void view_lines(const struct page *page)
{
    const json_t *failures = json_object_get(page->ledger, "failures");
    const struct column moments[] = {
        {"at the last failure", json_array_get(failures, json_array_size(failures) - 1)},
        {"at the last wait", figure_find(page->ledger, "allocator.last_wait")},
        {"at peak", json_object_get(page->ledger, "peak")},
        {"with the most live", figure_find(page->ledger, "allocator.at_peak")},
    };
    for (size_t i = 0; i < LENGTH(moments); i++) {
        if (!json_array_size(json_object_get(moments[i].state, "python_lines")))
            continue;
        view_memory_lines(moments[i].state, moments[i].heading, page->in_full, page->view);
        if (!page->in_full)
            return;
    }
}

static void view_ledger(const struct page *page, size_t other_ledgers)
{
    const size_t marks_left_out = view_trees(page);
    view_block(page->view, BLOCK_FACTS, "%s", "");
    view_failures(page);
    view_allocator(page);
    view_sites(page);
    view_leaks(page);
    struct text more = {0};
    if (marks_left_out)
        text_join(&more, " and ", "%zu marks", marks_left_out);
    if (other_ledgers)
        text_join(&more, " and ", "%zu ledger%s (the program's peak is %s)", other_ledgers,
                  other_ledgers == 1 ? "" : "s",
                  shown(page->run, "memory.peak_bytes", format_bytes).text);
    if (more.length)
        text_add(&more, ": see `assay report --full`");
    view_take_fact(page->view, "Not shown", &more);
    view_lines(page);
    view_phases(page);
}

/* A ledger in which an allocation failed comes before a larger one. */
static bool matters_more(const json_t *a, const json_t *b)
{
    const bool a_failed = number(a, "failure_count") > 0, b_failed = number(b, "failure_count") > 0;
    return a_failed != b_failed ? a_failed
                                : number(a, "peak.program_bytes") > number(b, "peak.program_bytes");
}

void view_memory(const json_t *run, bool in_full, struct view *view)
{
    const json_t *ledgers = figure_find(run, "memory.ledgers"), *ledger;
    struct page foremost = {0};
    size_t index;
    json_array_foreach(ledgers, index, ledger) {
        const struct page page = {run, ledger, index, in_full, view};
        if (in_full)
            view_ledger(&page, 0);
        else if (!foremost.ledger || matters_more(ledger, foremost.ledger))
            foremost = page;
    }
    if (foremost.ledger)
        view_ledger(&foremost, json_array_size(ledgers) - 1);
}
