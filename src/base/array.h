/* A typed array that grows. All zeros is an empty one. */
#ifndef ASSAY_BASE_ARRAY_H
#define ASSAY_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY(type)                                           \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity;                               \
    }

/* Makes an array at least `length` long; new items are zero. False if memory ran out. */
#define ARRAY_GROW(array, length)                                         \
    array_grow(&(array).items, &(array).count, &(array).capacity, length, \
               sizeof(__typeof__(*(array).items)))

/* Appends a zeroed item and gives its address, or NULL if memory ran out. */
#define ARRAY_PUSH(array) \
    (ARRAY_GROW(array, (array).count + 1) ? &(array).items[(array).count - 1] : NULL)

/* Appends a value. False if memory ran out. */
#define ARRAY_APPEND(array, ...) \
    (ARRAY_GROW(array, (array).count + 1) && ((array).items[(array).count - 1] = __VA_ARGS__, true))

#define ARRAY_EACH(item, array) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (__typeof__(*(array).items) *item = (array).items;                       \
         (item) && (item) < (array).items + (array).count; (item)++)

#define ARRAY_SORT(array, compare)                                                          \
    ((array).count > 1                                                                      \
         ? qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare) \
         : (void)0)

#define ARRAY_FREE(array) \
    (free((void *)(array).items), (array).items = NULL, (array).count = (array).capacity = 0)

/* For qsort's comparison functions. */
#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

bool array_grow(void *items_address, size_t *count, size_t *capacity, size_t length,
                size_t item_size);

#endif
