/* assay report */
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/measuring.h"
#include "summary/comparison.h"
#include "summary/summary.h"

/* A trace comes from the raw data, so no other command has that format. */
#define REPORT_FORMAT_NAMES FORMAT_NAMES "|perfetto"
enum { FORMAT_PERFETTO = FORMAT_COUNT };

struct settings {
    const char *format, *file;
    word_list requirements;
    bool in_full;
    struct optional_count outputs[2];
};

static const struct option options[] = {
    {"format", 0, OPTION_TEXT, offsetof(struct settings, format), REPORT_FORMAT_NAMES,
     "How to show the records. The default goes by the ending of -o's file, or else is text."},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, file), "FILE",
     "Write to this file, which must not exist, and not to standard output."},
    {"full", 0, OPTION_FLAG, offsetof(struct settings, in_full), NULL,
     "List every phase, kernel and counter, and the provenance."},
    REQUIRE_OPTION(struct settings, "'memory.peak_bytes<=40MiB', 'phases[step].count==10'"),
    {"stdout", 0, OPTION_COUNT, offsetof(struct settings, outputs[0]), "RUN",
     "Print all the standard output of one run of a comparison, counted from 0."},
    {"stderr", 0, OPTION_COUNT, offsetof(struct settings, outputs[1]), "RUN",
     "The same for its standard error."},
    {0},
};

typedef ARRAY(struct record) record_list;

static const char *format_by_ending(const char *file)
{
    static const char *const formats[][2] = {
        {".json", "json"},        {".csv", "csv"},           {".html", "html"},
        {".htm", "html"},         {".md", "markdown"},       {".markdown", "markdown"},
        {".pftrace", "perfetto"}, {".perfetto", "perfetto"}, {".perfetto-trace", "perfetto"}};
    const char *ending = file ? strrchr(base_name(file), '.') : NULL;
    for (size_t i = 0; ending && i < LENGTH(formats); i++) {
        if (strcasecmp(ending, formats[i][0]) == 0)
            return formats[i][1];
    }
    return "text";
}

static enum status choose_format(const struct settings *settings, int *format, struct error *error)
{
    *format = find_choice(REPORT_FORMAT_NAMES, format_by_ending(settings->file));
    return read_choice("format", REPORT_FORMAT_NAMES, settings->format, format, error);
}

/* Each record keeps its directory open, and the usual soft limit is only 1,024 files. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static enum status open_records(char *const *paths, record_list *records, struct error *error)
{
    allow_many_files();
    for (; *paths; paths++) {
        struct record *record = ARRAY_PUSH(*records);
        if (!record)
            return FAIL_NO_MEMORY(error);
        if (summary_open(*paths, record, error))
            return error_status(error);
    }
    return STATUS_OK;
}

static void print_bytes(void *stream, const char *bytes, size_t size)
{
    fwrite(bytes, 1, size, stream);
}

static int print_outputs(FILE *stream, const struct settings *settings, const record_list *records)
{
    struct error error;
    ARRAY_EACH(record, *records) {
        for (int i = 0; i < 2; i++) {
            const struct output_request request = {settings->outputs[i].value, i + 1, print_bytes,
                                                   stream};
            if (settings->outputs[i].given && comparison_output(record, request, &error))
                return print_error(&error);
        }
    }
    return print_text(stream, &(struct text){0}, EXIT_PASSED);
}

static int show(FILE *stream, const struct settings *settings, const record_list *records,
                int format)
{
    if (settings->outputs[0].given || settings->outputs[1].given)
        return print_outputs(stream, settings, records);
    if (format == FORMAT_PERFETTO)
        return print_trace(stream, records->items, records->count, EXIT_PASSED);
    return print_records(stream, records->items, records->count, format, settings->in_full,
                         EXIT_PASSED);
}

/* Half a report isn't left behind, to be taken for a whole one. */
static int show_in_file(const struct settings *settings, const record_list *records, int format)
{
    struct error error;
    FILE *file = fopen(settings->file, "wxe");
    if (!file) {
        if (errno == EEXIST)
            error_set(&error, STATUS_BAD_INPUT, "remove it, or choose another name",
                      "%s already exists", settings->file);
        else
            error_set_errno(&error, "can't create %s", settings->file);
        return print_error(&error);
    }
    int status = show(file, settings, records, format);
    if (fclose(file) != 0 && status == EXIT_PASSED) {
        error_set_errno(&error, "can't write %s", settings->file);
        status = print_error(&error);
    }
    if (status != EXIT_PASSED)
        unlink(settings->file);
    return status;
}

static int report(const void *parsed, char *const *paths)
{
    const struct settings *settings = parsed;
    record_list records = {0};
    struct error error;
    int format, status, verdict = EXIT_PASSED;
    if (choose_format(settings, &format, &error) || open_records(paths, &records, &error) ||
        apply_requirements(records.items, records.count, &settings->requirements, &verdict, &error))
        status = print_error(&error);
    else if (settings->file && strcmp(settings->file, "-") != 0)
        status = show_in_file(settings, &records, format);
    else
        status = show(stdout, settings, &records, format);
    ARRAY_EACH(record, records)
        record_close(record);
    ARRAY_FREE(records);
    return status ? status : verdict;
}

const struct command report_command = {
    .name = "report",
    .operands = "RECORD...",
    .summary = "show records as text or in another format",
    .description =
        "Shows records. It needs no GPU, and also reads a record that was never finished. "
        "Several records make one document: as JSON, one is an object and several are a list.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = report,
};
