#include "analysis/windows.h"

#include "base/macros.h"

static int by_beginning(const void *a, const void *b)
{
    return THREE_WAY(((const struct span *)a)->begin_ns, ((const struct span *)b)->begin_ns);
}

void windows_normalise(struct windows *windows)
{
    ARRAY_SORT(windows->spans, by_beginning);
    struct span *spans = windows->spans.items;
    size_t kept = 0;
    ARRAY_EACH(span, windows->spans) {
        if (kept && span->begin_ns <= spans[kept - 1].end_ns)
            spans[kept - 1].end_ns = MAX(spans[kept - 1].end_ns, span->end_ns);
        else if (span->end_ns >= span->begin_ns)
            spans[kept++] = *span;
    }
    windows->spans.count = kept;
}

int64_t windows_total_ns(const struct windows *windows)
{
    int64_t total_ns = 0;
    ARRAY_EACH(span, windows->spans)
        total_ns += span->end_ns - span->begin_ns;
    return total_ns;
}

/* The index of the first window that ends at `time_ns` or later. */
static size_t first_reaching(const struct windows *windows, int64_t time_ns)
{
    size_t low = 0, high = windows->spans.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (windows->spans.items[middle].end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t windows_overlap_ns(const struct windows *windows, struct span span)
{
    int64_t overlap_ns = 0;
    for (size_t i = first_reaching(windows, span.begin_ns); i < windows->spans.count; i++) {
        const struct span window = windows->spans.items[i];
        if (window.begin_ns >= span.end_ns)
            break;
        overlap_ns += MIN(window.end_ns, span.end_ns) - MAX(window.begin_ns, span.begin_ns);
    }
    return MAX(overlap_ns, 0);
}

bool windows_contain(const struct windows *windows, struct span span)
{
    const size_t index = first_reaching(windows, span.end_ns);
    return index < windows->spans.count && windows->spans.items[index].begin_ns <= span.begin_ns;
}

bool windows_bridge(const struct windows *windows, struct windows *bridged)
{
    *bridged = (struct windows){0};
    const struct span *previous = NULL;
    ARRAY_EACH(span, windows->spans) {
        if (previous &&
            span->begin_ns - previous->end_ns <= (previous->end_ns - previous->begin_ns) / 20)
            bridged->spans.items[bridged->spans.count - 1].end_ns = span->end_ns;
        else if (!ARRAY_APPEND(bridged->spans, *span))
            return false;
        previous = span;
    }
    return true;
}
