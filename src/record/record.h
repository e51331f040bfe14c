/* A record: a directory with record.json and the raw data behind it. */
#ifndef ASSAY_RECORD_RECORD_H
#define ASSAY_RECORD_RECORD_H

#include "base/macros.h"
#include "codec/json.h"

#define RECORD_SCHEMA_VERSION 1

/* Goes up whenever a formula changes, so that `verify` doesn't take that for tampering. */
#define RECORD_ANALYSIS_VERSION 3

#define RECORD_DOCUMENT "record.json"
#define RECORD_LARGEST_DOCUMENT_BYTES (256 * MIB)
#define RECORD_DEFAULT_PARENT "assay-records"

/* Of a directory that holds a record for each rank, and no raw data; see rank_directory.h. */
#define RECORD_KIND_RANKS "ranks"

/* How the names of kept outputs begin. Other raw files end in .zst or .log. */
#define RECORD_REFERENCE_PREFIX "reference-"
#define RECORD_OUTPUT_PREFIX "output-"

/* After a reference's name, for the user's file that was there before a comparison. */
#define RECORD_DISPLACED_SUFFIX "-displaced"

/* Only in the figures that a reader derives from an unfinished record: true or false. */
#define STILL_RUNNING "still_running"

struct record {
    char *path;
    int directory_fd;
    json_t *document;
};

#define RECORD_INIT ((struct record){.directory_fd = -1})

/*
 * Makes the directory, or a new one under assay-records/ if `path` is NULL, and saves a document
 * whose status is "incomplete". Call record_close even if this fails.
 */
enum status record_create(const char *path, const char *kind, json_t *provenance,
                          struct record *record, struct error *error);

/* Replaces record.json in one step. If that fails, the old one stays. */
enum status record_save(const struct record *record, struct error *error);

/* Adds the hashes of every file and of the document itself, and saves. */
enum status record_seal(struct record *record, struct error *error);

/* `path` is the directory or its record.json. Call record_close even if this fails. */
enum status record_open(const char *path, struct record *record, struct error *error);

/* Reads an open record's document again, as it is now. Call record_close even if this fails. */
enum status record_reopen(const struct record *open, struct record *record, struct error *error);

/* Opens a rank's record for its raw data alone. Call record_close even if this fails. */
enum status record_open_raw(const struct record *job, const char *name, struct record *record,
                            struct error *error);

/* Refuses a name that leads out of a record's directory, by its spelling or as a link. */
enum status record_check_member(int directory_fd, const char *name, struct error *error);

bool record_is_ranks(const struct record *record);
bool record_is_sealed(const struct record *record);

/* Of a record from record_open: whether the process that made it still has it open. */
bool record_has_writer(const struct record *record);

/* Appends a sentence to `problems` for each hash of a sealed record that doesn't match. */
void record_check_hashes(const struct record *record, json_t *problems);

void record_close(struct record *record);

#endif
