/* `assay doctor`: what can be measured on this machine, and how to get the rest. */
#ifndef ASSAY_JOBS_DOCTOR_H
#define ASSAY_JOBS_DOCTOR_H

#include "codec/json.h"

/* A new document: {"version", "checks": [{"name", "available", "detail", "remedy"}]}. */
json_t *doctor_examine(void);

#endif
