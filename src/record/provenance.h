/* Provenance: what was run, on what, and when. Nothing here starts a process. */
#ifndef ASSAY_RECORD_PROVENANCE_H
#define ASSAY_RECORD_PROVENANCE_H

#include "codec/json.h"

/*
 * A new object with the time, the host, the allow-listed environment, the labels (KEY=VALUE) and
 * the hashes of the inputs. Both lists end with NULL.
 */
enum status provenance_create(char *const *labels, char *const *inputs, json_t **provenance,
                              struct error *error);

/* Sets `key` to the present time in UTC. */
void provenance_stamp(json_t *provenance, const char *key);

/* A new {path, bytes, sha256} for a file. */
enum status provenance_of_file(const char *path, json_t **entry, struct error *error);

json_t *provenance_of_words(char *const *words);

/* The script that a command runs, or NULL. `executable` is the file that its first word names. */
const char *provenance_find_script(char *const *command, const char *executable);

#endif
