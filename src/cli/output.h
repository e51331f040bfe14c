/* Everything that the command prints goes through here. */
#ifndef ASSAY_CLI_OUTPUT_H
#define ASSAY_CLI_OUTPUT_H

#include <stdio.h>

#include "cli/command.h"
#include "record/record.h"
#include "report/view.h"

enum format { FORMAT_TEXT, FORMAT_JSON };

#define FORMAT_OPTION(settings)                                              \
    {                                                                        \
        "format", 0, OPTION_CHOICE, offsetof(settings, format), "text|json", \
            "How to show the result. The default is text."                   \
    }

/* Gives the exit status that the error calls for. */
int print_error(const struct error *error);

/* Each of these gives `status`, or another if it couldn't print. */
int print_text(FILE *stream, struct text *text, int status); /* and frees the text */
int print_json(FILE *stream, const json_t *document, int status);
int print_result(const json_t *result, enum format format,
                 void (*build)(const json_t *, struct view *), int status); /* on standard output */
int print_record(FILE *stream, const struct record *record, enum format format, bool in_full,
                 int status);

/* The exit status that a record's own status calls for. */
int exit_status_of(const struct record *record);

#endif
