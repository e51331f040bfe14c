/* What the commands that measure programs have in common. */
#ifndef ASSAY_CLI_MEASURING_H
#define ASSAY_CLI_MEASURING_H

#include "cli/output.h"
#include "supervise/supervisor.h"

/* Rows for settings that have `output`, `labels`, `inputs`, `format` and `quiet`. */
// clang-format off
#define RECORD_OPTIONS(settings)                                                                   \
    {"output", 'o', OPTION_TEXT, offsetof(settings, output), "DIR",                                \
     "Where to put the record. It must not exist. The default is a new directory under "           \
     "assay-records/."},                                                                           \
    {"label", 0, OPTION_LIST, offsetof(settings, labels), "KEY=VALUE",                             \
     "Keep a label in the record. Repeatable."},                                                   \
    {"input", 0, OPTION_LIST, offsetof(settings, inputs), "FILE",                                  \
     "Keep this file's SHA-256 in the record. Repeatable."},                                       \
    FORMAT_OPTION(settings),                                                                       \
    {"quiet", 'q', OPTION_FLAG, offsetof(settings, quiet), NULL,                                   \
     "Write the record, but show no report."}
// clang-format on

enum status check_watch_options(const struct watch_options *watch, struct error *error);

#endif
