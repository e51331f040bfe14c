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
    char *real_path, *aside; /* while an earlier file is in the record */
    bool has_run;
    struct stat before;
    char *reference;                /* the copy in the record */
    ARRAY(struct early_copy) early; /* of candidates that ran before the baseline did */
};

/*
 * Takes an earlier file away, so that a run can't pass on what it left there. One from before the
 * comparison goes into the record, where no run sees it and a cleaning of its folder spares it.
 */
enum status output_file_set_aside(struct output_file *file, struct error *error);

/* --prepare may have made the file since. Its times will show whether the run wrote it. */
void output_file_before_run(struct output_file *file);

/* Puts back what was set aside, unless there is a new file. */
enum status output_file_settle(struct output_file *file, struct error *error);

/* Sends an EVENT_FILE_CHECK for each run that can now be judged. */
enum status output_file_after_run(struct output_file *file, uint32_t run, bool is_baseline,
                                  struct event_sink sink, struct error *error);

void output_file_free(struct output_file *file);

#endif
