/* The JSON in a program's output. */
#ifndef ASSAY_CODEC_PRINTED_JSON_H
#define ASSAY_CODEC_PRINTED_JSON_H

#include "codec/json.h"

/*
 * A new object with the members of every object that begins a line or follows such a one, later
 * ones winning; NULL if there is none. NaN, the infinities and integers beyond 64 bits become
 * strings.
 */
json_t *printed_json(const char *output, size_t size);

#endif
