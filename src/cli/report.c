/* assay report */
#include "cli/output.h"
#include "summary/comparison.h"
#include "summary/summary.h"

struct settings {
    int format;
    bool in_full;
    struct optional_count outputs[2];
};

static const struct option options[] = {
    FORMAT_OPTION(struct settings),
    {"full", 0, OPTION_FLAG, offsetof(struct settings, in_full), NULL,
     "List every phase, kernel and counter, and the provenance."},
    {"stdout", 0, OPTION_COUNT, offsetof(struct settings, outputs[0]), "RUN",
     "Print all the standard output of one run of a comparison, counted from 0."},
    {"stderr", 0, OPTION_COUNT, offsetof(struct settings, outputs[1]), "RUN",
     "The same for its standard error."},
    {0},
};

static void print_bytes(void *stream, const char *bytes, size_t size)
{
    fwrite(bytes, 1, size, stream);
}

static int print_output(const struct settings *settings, const struct record *record)
{
    struct error error;
    for (int i = 0; i < 2; i++) {
        const struct output_request request = {settings->outputs[i].value, i + 1, print_bytes,
                                               stdout};
        if (settings->outputs[i].given && comparison_output(record, request, &error))
            return print_error(&error);
    }
    return print_text(stdout, &(struct text){0}, EXIT_PASSED);
}

static int report(const void *parsed, char *const *paths)
{
    const struct settings *settings = parsed;
    json_t *documents = paths[1] && settings->format == FORMAT_JSON ? json_array() : NULL;
    int status = EXIT_PASSED;
    for (char *const *path = paths; *path && status == EXIT_PASSED; path++) {
        struct record record;
        struct error error;
        if (summary_open(*path, &record, &error)) {
            status = print_error(&error);
        } else if (settings->outputs[0].given || settings->outputs[1].given) {
            status = print_output(settings, &record);
        } else if (documents) {
            json_array_append(documents, record.document);
        } else {
            fputs(path == paths ? "" : "\n", stdout);
            status = print_record(stdout, &record, settings->format, settings->in_full, status);
        }
        record_close(&record);
    }
    if (documents && status == EXIT_PASSED)
        status = print_json(stdout, documents, status);
    json_decref(documents);
    return status;
}

const struct command report_command = {
    .name = "report",
    .operands = "RECORD...",
    .summary = "show records as text or JSON",
    .description =
        "Shows records. It needs no GPU, and also reads a record that was never finished. "
        "As JSON, one record is an object and several are a list.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = report,
};
