/* `assay run`: one program, one record. */
#ifndef ASSAY_JOBS_AUDIT_H
#define ASSAY_JOBS_AUDIT_H

#include "record/record.h"
#include "supervise/supervisor.h"

struct audit_request {
    char *const *words;
    const char *output; /* NULL for a new directory under assay-records/ */
    char *const *labels, *const *inputs;
    struct watch_options watch;
};

struct audit_result {
    bool ran;
    int exit_status; /* the program's, if it ran */
    struct record record;
};

/*
 * If this fails after the program ran, the record holds whatever figures could be had. Close the
 * record in any case.
 */
enum status audit_program(const struct audit_request *request, struct audit_result *result,
                          struct error *error);

#endif
