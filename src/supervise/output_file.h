/* A file that each run of a comparison must write, held to the one that the baseline wrote first.
 */
#ifndef ASSAY_SUPERVISE_OUTPUT_FILE_H
#define ASSAY_SUPERVISE_OUTPUT_FILE_H

#include <sys/stat.h>

#include "base/array.h"
#include "event/event.h"
#include "record/record.h"
#include "tensor/tolerance.h"

struct early_copy {
    char *path;
    uint32_t run;
};

/* Set the first four fields; the rest start as zeros. */
struct output_file {
    const char *path;
    size_t number; /* among the comparison's files */
    const struct tolerance *tolerance;
    const struct record *record;
    struct stat before;
    char *reference;                /* the copy in the record */
    ARRAY(struct early_copy) early; /* of candidates that ran before the baseline did */
};

/* The file is the user's and is never removed. Its times show whether the run wrote it. */
void output_file_before_run(struct output_file *file);

/* Sends an EVENT_FILE_CHECK for each run that can now be judged. */
enum status output_file_after_run(struct output_file *file, uint32_t run, bool is_baseline,
                                  struct event_sink sink, struct error *error);

void output_file_free(struct output_file *file);

#endif
