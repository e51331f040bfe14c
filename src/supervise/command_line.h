/* A command given as one string, split as a shell would split it. */
#ifndef ASSAY_SUPERVISE_COMMAND_LINE_H
#define ASSAY_SUPERVISE_COMMAND_LINE_H

#include "base/array.h"
#include "base/error.h"

struct command_line {
    ARRAY(char *) words; /* and then NULL */
    size_t assignments;  /* how many of the first words are VAR=value */
    bool needs_shell;    /* it has a pipe, an expansion or the like, so `words` are only a guess */
};

/* Free it even if this fails. */
enum status command_line_parse(const char *text, struct command_line *line, struct error *error);
void command_line_free(struct command_line *line);

#endif
