/* Gives small numbers to keys. Looking up a known key takes no lock. */
#ifndef ASSAY_AGENT_INTERN_H
#define ASSAY_AGENT_INTERN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct intern_slot {
    uint64_t key;
    _Atomic uint32_t number; /* 0 while the slot is free */
};

struct intern_table {
    pthread_mutex_t lock;
    uint32_t limit; /* numbers run from 1 to limit - 1; a power of two */
    uint32_t count;
    struct intern_slot *_Atomic slots;
    /* Called under the lock for a new key, before any thread can find it. */
    void (*define)(uint32_t number, uint64_t key, const void *detail);
};

#define INTERN_TABLE(number_limit, define_function)                                             \
    {                                                                                           \
        .lock = PTHREAD_MUTEX_INITIALIZER, .limit = (number_limit), .define = (define_function) \
    }

/* The key's number, or 0 if the table is full. */
uint32_t intern(struct intern_table *table, uint64_t key, const void *detail);

/* A string's key: its 64-bit hash. */
uint64_t intern_key(const char *string, size_t length);

/* Empties the table in the child of a fork. */
void intern_reset(struct intern_table *table);

#endif
