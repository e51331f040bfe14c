/* One command of a comparison, ready to be run again and again. */
#ifndef ASSAY_SUPERVISE_ARM_H
#define ASSAY_SUPERVISE_ARM_H

#include "codec/json.h"
#include "supervise/command_line.h"
#include "supervise/supervisor.h"

struct arm {
    struct command_line line;
    struct environment environment;
    char *shell_words[4];
    struct program program; /* its words, variables and rival */
};

/* After `line` has been parsed from `command`. */
enum status arm_equip(struct arm *arm, const char *command, bool through_shell,
                      const struct supervisor *supervisor, struct error *error);

/* A new object with the hashes of its `executable` and `script`, where those can be found. */
json_t *arm_hashes(const struct arm *arm);

/* Whether a file that both have hashed differs. */
bool arm_hashes_differ(const json_t *before, const json_t *after);

/* Takes all zeros. */
void arm_free(struct arm *arm);

#endif
