#include "loader/tuning.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

const struct tuning usual_tuning = {
    .depth = 3, .flights = 3, .streams = 1, .batch = 4, .spin_us = 100, .huge_pages = 1};

#define AT(field) offsetof(struct tuning, field)

static const struct knob {
    const char *name;
    size_t offset;
    uint64_t least, most;
} knobs[] = {
    {"method", AT(method), 0, READ_DIRECT},
    {"threads", AT(threads), 0, LOAD_MOST_THREADS},
    {"slot", AT(slot_bytes), 0, 32 * MIB},
    {"depth", AT(depth), 1, LOAD_MOST_DEPTH},
    {"flights", AT(flights), 1, LOAD_MOST_FLIGHTS},
    {"streams", AT(streams), 1, LOAD_MOST_STREAMS},
    {"batch", AT(batch), 0, 1024},
    {"pin", AT(pinning), 0, PIN_WRITE_COMBINED},
    {"dispatcher", AT(dispatcher), 0, 1},
    {"spin", AT(spin_us), 0, 1000000},
    {"align", AT(align), 0, 1},
    {"huge", AT(huge_pages), 0, 1},
};

static uint64_t *value_of(struct tuning *tuning, const struct knob *knob)
{
    return (uint64_t *)((char *)tuning + knob->offset);
}

static bool set(struct tuning *tuning, const char *setting, size_t length)
{
    char name[64];
    if (snprintf(name, sizeof name, "%.*s", (int)length, setting) >= (int)sizeof name)
        return false;
    char *value = strchr(name, '=');
    if (!value)
        return false;
    *value++ = '\0';
    for (const struct knob *knob = knobs; knob < knobs + LENGTH(knobs); knob++) {
        if (strcmp(name, knob->name) == 0) {
            *value_of(tuning, knob) = 0;
            return strcmp(value, "0") == 0 || parse_size(value, value_of(tuning, knob));
        }
    }
    return false;
}

enum status tuning_apply(struct tuning *tuning, const char *text, struct error *error)
{
    for (size_t length; text && *text; text += length + (text[length] == ',')) {
        length = strcspn(text, ",");
        if (!set(tuning, text, length))
            return FAIL(error, STATUS_BAD_INPUT,
                        "write NAME=NUMBER, as in threads=8,slot=512K; docs/load.md has the names",
                        "'%.*s' isn't a setting of the loader", (int)MIN(length, 200), text);
    }
    for (const struct knob *knob = knobs; knob < knobs + LENGTH(knobs); knob++) {
        const uint64_t value = *value_of(tuning, knob);
        if (value < knob->least || value > knob->most)
            return FAIL(error, STATUS_BAD_INPUT, "",
                        "the loader's %s must be from %" PRIu64 " to %" PRIu64 ", not %" PRIu64,
                        knob->name, knob->least, knob->most, value);
    }
    if (tuning->slot_bytes &&
        (tuning->slot_bytes % LOAD_BLOCK_BYTES || tuning->slot_bytes < 16 * KIB))
        return FAIL(error, STATUS_BAD_INPUT, "make it a multiple of 4 KiB, and at least 16 KiB",
                    "a slot can't have %" PRIu64 " bytes", tuning->slot_bytes);
    return STATUS_OK;
}
