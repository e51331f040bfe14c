#include "agent/intern.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The key's slot, or the free one where it belongs. The table is at most half full. */
static struct intern_slot *probe(struct intern_slot *slots, uint32_t limit, uint64_t key,
                                 uint32_t *number)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (uint64_t index = key * golden_ratio >> 32;; index++) {
        struct intern_slot *slot = &slots[index & (2 * limit - 1)];
        *number = atomic_load_explicit(&slot->number, memory_order_acquire);
        if (!*number || slot->key == key)
            return slot;
    }
}

uint32_t intern(struct intern_table *table, uint64_t key, const void *detail)
{
    uint32_t number = 0;
    struct intern_slot *slots = atomic_load_explicit(&table->slots, memory_order_acquire);
    if (slots)
        probe(slots, table->limit, key, &number);
    if (number)
        return number;

    pthread_mutex_lock(&table->lock);
    if (!table->slots)
        table->slots = calloc(2 * (size_t)table->limit, sizeof *slots);
    struct intern_slot *slot = table->slots ? probe(table->slots, table->limit, key, &number) : 0;
    if (slot && !number && table->count + 1 < table->limit) {
        number = ++table->count;
        table->define(number, key, detail);
        slot->key = key;
        atomic_store_explicit(&slot->number, number, memory_order_release);
    }
    pthread_mutex_unlock(&table->lock);
    return number;
}

uint64_t intern_key(const char *string, size_t length)
{
    return XXH3_64bits(string, length);
}

void intern_reset(struct intern_table *table)
{
    pthread_mutex_init(&table->lock, NULL);
    table->count = 0;
    /* Not freed: an allocator that the program brings may not work this early after a fork. */
    table->slots = NULL;
}
