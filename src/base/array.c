#include "base/array.h"

#include <string.h>

#include "base/macros.h"

bool array_grow(void *items_address, size_t *count, size_t *capacity, size_t length,
                size_t item_size)
{
    if (length <= *count)
        return true;
    char *items;
    memcpy(&items, items_address, sizeof items);
    if (length > *capacity) {
        const size_t wanted = MAX(length, *capacity * 2 + 8);
        items = reallocarray(items, wanted, item_size);
        if (!items)
            return false;
        memcpy(items_address, &items, sizeof items);
        *capacity = wanted;
    }
    memset(items + *count * item_size, 0, (length - *count) * item_size);
    *count = length;
    return true;
}
