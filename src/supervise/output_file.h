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
    struct displaced aside; /* during a run */
    struct displaced users; /* from before the comparison, once a run has replaced it */
    bool has_run;
    struct stat before;
    char *reference;                /* the copy in the record */
    ARRAY(struct early_copy) early; /* of candidates that ran before the baseline did */
};

/* Moves an earlier file out of the way, so that a run can't pass on what it left there. */
void output_file_set_aside(struct output_file *file);

/* --prepare may have made the file since. Its times will show whether the run wrote it. */
void output_file_before_run(struct output_file *file);

/*
 * Puts the earlier file back unless there is a new one. If there is, an earlier run's file is
 * dropped, and one from before the comparison is kept in the record.
 */
enum status output_file_settle(struct output_file *file, struct error *error);

/* Sends an EVENT_FILE_CHECK for each run that can now be judged. */
enum status output_file_after_run(struct output_file *file, uint32_t run, bool is_baseline,
                                  struct event_sink sink, struct error *error);

/* Fails if the user's file is no longer in the record, and says where it has been saved. */
enum status output_file_close(struct output_file *file, struct error *error);

#endif
