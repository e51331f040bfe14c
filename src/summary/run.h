/* From one run's raw data to its figures. */
#ifndef ASSAY_SUMMARY_RUN_H
#define ASSAY_SUMMARY_RUN_H

#include "record/raw.h"

/* Sets the status and every figure in `document`, which has `provenance` and `unavailable`. */
enum status summarise_run(struct raw_source source, json_t *document, struct error *error);

#endif
