/* Every choice that a load's speed depends on. The best ones differ between machines. */
#ifndef ASSAY_LOADER_TUNING_H
#define ASSAY_LOADER_TUNING_H

#include <stdint.h>

#include "base/error.h"
#include "base/macros.h"

#define LOAD_MOST_STAGING_BYTES (96 * MIB)

enum { LOAD_MOST_THREADS = 64, LOAD_MOST_DEPTH = 8, LOAD_MOST_FLIGHTS = 32, LOAD_MOST_STREAMS = 8 };

/* What O_DIRECT needs of an offset, a length and an address on all usual disks. */
enum { LOAD_BLOCK_BYTES = 4096 };

enum read_method { READ_AUTO, READ_CACHED, READ_DIRECT };
enum pinning { PIN_OURS, PIN_DRIVERS, PIN_WRITE_COMBINED };

/* docs/load.md says what each does. */
struct tuning {
    uint64_t method;              /* an enum read_method */
    uint64_t threads, slot_bytes; /* 0 chooses */
    uint64_t depth, flights, streams, batch;
    uint64_t pinning; /* an enum pinning */
    uint64_t dispatcher, spin_us, align, huge_pages;
};

extern const struct tuning usual_tuning;

/* Applies "name=value,...", which may be NULL, and then checks every value. */
enum status tuning_apply(struct tuning *tuning, const char *text, struct error *error);

#endif
