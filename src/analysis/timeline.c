#include "analysis/timeline.h"

#include <string.h>

#include "base/macros.h"

/* Merges two sorted neighbours. Only the part where they interleave is moved. */
static bool merge(struct timeline_item *items, size_t middle, size_t count)
{
    size_t first = middle;
    while (first && items[first - 1].span.begin_ns > items[middle].span.begin_ns)
        first--;
    if (first == middle)
        return true;
    const size_t length = middle - first;
    struct timeline_item nearby[64];
    struct timeline_item *left = length <= LENGTH(nearby) ? nearby : malloc(length * sizeof *left);
    if (!left)
        return false;
    memcpy(left, items + first, length * sizeof *left);
    for (size_t taken = 0, right = middle, out = first; taken < length; out++) {
        const bool from_right =
            right < count && items[right].span.begin_ns < left[taken].span.begin_ns;
        items[out] = from_right ? items[right++] : left[taken++];
    }
    if (left != nearby)
        free(left);
    return true;
}

/* Records come nearly in order, for which this is linear and several times quicker than qsort. */
static bool sort(struct timeline_item *items, size_t count)
{
    const size_t half = count / 2;
    return !half ||
           (sort(items, half) && sort(items + half, count - half) && merge(items, half, count));
}

static void visit_earliest(struct timeline *timeline, size_t count)
{
    struct timeline_item *items = timeline->waiting.items;
    if (!count)
        return;
    timeline->failed |= !sort(items, timeline->waiting.count);
    for (size_t i = 0; i < count; i++)
        timeline->visit(timeline->self, &items[i]);
    timeline->visited_ns = items[count - 1].span.begin_ns;
    timeline->waiting.count -= count;
    memmove(items, items + count, timeline->waiting.count * sizeof *items);
}

void timeline_add(struct timeline *timeline, struct timeline_item item)
{
    timeline->late |= item.span.begin_ns < timeline->visited_ns;
    timeline->failed |= !ARRAY_APPEND(timeline->waiting, item);
    if (timeline->waiting.count / 2 >= timeline->reach)
        visit_earliest(timeline, timeline->reach);
}

void timeline_finish(struct timeline *timeline)
{
    visit_earliest(timeline, timeline->waiting.count);
    ARRAY_FREE(timeline->waiting);
}
