/* What the commands that measure programs have in common. */
#ifndef ASSAY_CLI_MEASURING_H
#define ASSAY_CLI_MEASURING_H

#include "cli/output.h"
#include "jobs/guest.h"
#include "summary/requirement.h"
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

/* A row for settings that have `hip_root`. */
#define HIP_ROOT_OPTION(settings)                                                                  \
    {"hip-root", 0, OPTION_TEXT, offsetof(settings, hip_root), "DIR",                              \
     "Take HIP from this folder. The default is ROCM_PATH, the system's, or /opt/rocm."}

/* A row for settings that have `requirements`. `examples` suit the command. */
#define REQUIRE_OPTION(settings, examples)                                                         \
    {"require", 0, OPTION_LIST, offsetof(settings, requirements), "CONDITION",                     \
     "Exit with 1 unless this holds, and with 3 if that can't be told: " examples ". Repeatable."}
#define SPEED_EXAMPLES "faster, not-slower, or one on any figure, as in 'comparisons[0].ci_high<0.9'"

/* Two rows of usage rules. */
#define PAIRS_RULES(pairs, budget_ns)                                                              \
    {(pairs).given && (!(pairs).value || (pairs).value > PAIRED_MOST_PAIRS),                       \
     "--pairs takes a number from 1 to 10000"},                                                    \
    {(pairs).given && (budget_ns), "--pairs fixes the count, so --budget can't go with it"}

/* Rows for settings that have `watch`. */
#define PROGRAM_OPTIONS(settings)                                                                  \
    {"timeout", 0, OPTION_DURATION, offsetof(settings, watch.timeout_ns), "TIME",                  \
     "End the program and its children after this long (90, 500ms, 2m), with exit status 124."},   \
    {"cupti", 0, OPTION_TEXT, offsetof(settings, watch.cupti), "FILE",                             \
     "Use this libcupti, in place of the program's or the toolkit's."}

/* Likewise. `done` says when --exit-after ends the program. */
#define WINDOW_OPTIONS(settings, done)                                                             \
    {"delay", 0, OPTION_DURATION, offsetof(settings, watch.delay_ns), "TIME",                      \
     "Leave out this much of the program's beginning (90, 500ms, 2m)."},                           \
    {"duration", 0, OPTION_DURATION, offsetof(settings, watch.duration_ns), "TIME",                \
     "Cover only this long, from the end of any --delay. The program goes on afterwards."},        \
    {"exit-after", 0, OPTION_FLAG, offsetof(settings, watch.exit_after), NULL,                     \
     "End the program and its children once " done ". That is not a failure."}
// clang-format on

struct usage_rule {
    bool broken;
    const char *cause;
};

/* Refuses the first that is broken. */
enum status check_usage(const char *command, const struct usage_rule *rules, size_t count,
                        struct error *error);

/* Each takes NULL for an option that wasn't given. The first then leaves `index` as it is. */
enum status read_choice(const char *option, const char *choices, const char *word, int *index,
                        struct error *error);
enum status read_threshold(const char *text, double usual, double *threshold, struct error *error);

/*
 * Checks each --require against a kind of record. `speed` gets the strictest that is about the
 * speed verdict, and is NULL for a command that gives none.
 */
enum status read_requirements(const char *kind, const word_list *words, enum requirement *speed,
                              struct error *error);

/* For `assay report`: judges open records by any --require, and gives the worst exit status. */
enum status apply_requirements(struct record *records, size_t count, const word_list *words,
                               int *exit_status, struct error *error);

/* Says so if the finished record showed a --require to be wrong, also where no report is shown. */
void print_refusal(const struct record *record);

enum status check_watch_options(const struct watch_options *watch, struct error *error);

/* Makes --cupti absolute, as the program may change its directory. The caller frees the result. */
char *pin_cupti(struct watch_options *watch);

/* Shows the record and any failure, closes the record, and gives the exit status. */
int conclude_guest(const char *program, struct guest_result *result, const struct error *failure,
                   enum format format, bool quiet);

#endif
