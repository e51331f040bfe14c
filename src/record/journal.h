/* A journal: raw data that is a list of JSON objects. Each is on disk as soon as it is added. */
#ifndef ASSAY_RECORD_JOURNAL_H
#define ASSAY_RECORD_JOURNAL_H

#include "record/raw.h"

/* Adds an entry to the RAW_JOURNAL stream, and takes over the reference to it. NULL is a failure.
 */
enum status journal_add(struct stream *stream, json_t *entry, struct error *error);

/* A writer that could go on for ever stops here, with room left for its closing entries. */
bool journal_is_nearly_full(const struct stream *stream);

/* Gives a new array. `whole` says whether the journal was closed. */
enum status journal_read(struct raw_source source, json_t **entries, bool *whole,
                         struct error *error);

/* A list of entries that isn't on disk, to be read just as it would be from there. */
struct raw_source journal_in_memory(const json_t *entries);

/* Whether the entry's "entry" is this. */
bool journal_entry_is(const json_t *entry, const char *kind);

#endif
