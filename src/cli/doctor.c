/* assay doctor */
#include "jobs/doctor.h"
#include "base/macros.h"
#include "cli/output.h"
#include "report/views/views.h"

struct settings {
    int format;
};

static const struct option options[] = {FORMAT_OPTION(struct settings), {0}};

static int doctor(const void *parsed, UNUSED char *const *operands)
{
    const struct settings *settings = parsed;
    json_t *examination = doctor_examine();
    const int status = print_result(examination, settings->format, view_doctor, EXIT_PASSED);
    json_decref(examination);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "say what can be measured on this machine, and how to get the rest",
    .description = "Says what can be measured on this machine, and how to get the rest.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = doctor,
};
