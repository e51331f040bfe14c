/*
 * Where a program came from: the hashes of its executable and script, and the state of its git
 * checkout. A large executable or checkout takes a while, so a thread does the slow part while the
 * program starts.
 */
#ifndef ASSAY_SUPERVISE_ORIGIN_H
#define ASSAY_SUPERVISE_ORIGIN_H

#include <sys/types.h>

#include "codec/json.h"
#include "supervise/starter.h"

struct origin;

/* Without `words`, only the working directory's checkout is described. NULL if memory ran out. */
struct origin *origin_start(const struct starter *starter, char *const *words);

/* The git process, which is our child but not the program's; 0 if there is none. */
pid_t origin_helper_pid(const struct origin *origin);

/*
 * Waits until `deadline_ns` at most, and gives whether the answers are there. The first time that
 * they are, they go into the document's provenance.
 */
bool origin_collect(struct origin *origin, int64_t deadline_ns, json_t *document);

/* Collects what there is, giving up on a git that hangs, and frees. Takes NULL. */
void origin_finish(struct origin *origin, json_t *document);

#endif
