/* From a comparison's raw data to its figures. */
#ifndef ASSAY_SUMMARY_COMPARISON_H
#define ASSAY_SUMMARY_COMPARISON_H

#include "record/raw.h"

/* Like summarise_run. The plan is in the document's provenance. */
enum status summarise_comparison(struct raw_source source, json_t *document, struct error *error);

struct output_request {
    uint64_t run;
    int fd;
    void (*take)(void *self, const char *bytes, size_t size);
    void *self;
};

/* Passes on all that one run wrote to one of its outputs. */
enum status comparison_output(const struct record *record, struct output_request request,
                              struct error *error);

#endif
