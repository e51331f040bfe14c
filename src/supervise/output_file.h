/* A file that each run of a comparison must write, held to the one that the baseline wrote first.
 */
#ifndef ASSAY_SUPERVISE_OUTPUT_FILE_H
#define ASSAY_SUPERVISE_OUTPUT_FILE_H

#include <sys/stat.h>

#include "base/array.h"
#include "event/event.h"
#include "record/record.h"
#include "supervise/displaced.h"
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
    struct displaced earlier; /* what was there before the comparison */
    bool is_written;          /* by the latest run, which succeeded */
    struct stat before;
    char *reference;                /* the copy in the record */
    ARRAY(struct early_copy) early; /* of candidates that ran before the baseline did */
};

/* Once, before the first run: moves a file that is already there into the record. */
enum status output_file_displace(struct output_file *file, struct error *error);

/* Removes an earlier run's file, so that the next can't pass on what that left. */
void output_file_clear(struct output_file *file);

/* --prepare may have made the file since. Its times will show whether the run wrote it. */
void output_file_before_run(struct output_file *file);

/* Sends an EVENT_FILE_CHECK for each run that can now be judged. */
enum status output_file_after_run(struct output_file *file, uint32_t run, bool is_baseline,
                                  struct event_sink sink, struct error *error);

/* Puts the displaced file back, unless the last run wrote one in its place. */
enum status output_file_close(struct output_file *file, struct error *error);

#endif
