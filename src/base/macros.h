/* The few macros that C lacks. */
#ifndef ASSAY_BASE_MACROS_H
#define ASSAY_BASE_MACROS_H

#include <stddef.h>
#include <sys/param.h> /* MIN and MAX */

#define LENGTH(array) (sizeof(array) / sizeof(__typeof__((array)[0])))
#define UNUSED __attribute__((unused))
#define EXPORTED __attribute__((visibility("default")))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#endif
