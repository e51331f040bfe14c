/* assay diff */
#include <string.h>

#include "base/file.h"
#include "cli/output.h"
#include "cli/tolerance.h"
#include "report/views/views.h"
#include "summary/record_diff.h"
#include "summary/snapshot.h"
#include "summary/summary.h"
#include "tensor/files.h"
#include "tensor/mapping.h"

struct settings {
    struct tolerance_options tolerance;
    int format;
    bool in_full;
};

static const struct option options[] = {
    TOLERANCE_OPTIONS(struct settings, tolerance),
    {"full", 0, OPTION_FLAG, offsetof(struct settings, in_full), NULL,
     "Of two records, list every figure, changed or not."},
    FORMAT_OPTION(struct settings),
    {0},
};

static int show(const json_t *result, enum format format)
{
    const int status =
        json_is_true(json_object_get(result, "passed")) ? EXIT_PASSED : EXIT_CHECK_FAILED;
    return print_result(result, format, view_tensor_diff, status);
}

static enum status refuse_tolerance(const struct tolerance *tolerance, const char *things,
                                    struct error *error)
{
    if (tolerance->has_absolute || tolerance->has_relative || tolerance->has_ulp ||
        tolerance->has_psnr)
        return FAIL(error, STATUS_BAD_INPUT, "leave it out",
                    "a tolerance is for tensors, not for %s", things);
    return STATUS_OK;
}

static bool names_record(const char *path)
{
    return strcmp(base_name(path), RECORD_DOCUMENT) == 0 || is_directory(path);
}

static bool names_snapshot(const char *path)
{
    return !names_record(path) && is_snapshot_source(path);
}

static int show_records(const json_t *result, const struct settings *settings)
{
    const char *word = json_get_text(result, "result");
    const int status = strcmp(word, "compared") == 0         ? EXIT_PASSED
                       : strcmp(word, "outputs_differ") == 0 ? EXIT_CHECK_FAILED
                                                             : EXIT_INCONCLUSIVE;
    return print_result(result, settings->format,
                        settings->in_full ? view_record_diff_in_full : view_record_diff, status);
}

static int diff_records(char *const *paths, const struct tolerance *tolerance,
                        const struct settings *settings)
{
    struct error error;
    struct record a = RECORD_INIT, b = RECORD_INIT;
    json_t *result = NULL;
    if (!refuse_tolerance(tolerance, "records", &error) && !summary_open(paths[0], &a, &error) &&
        !summary_open(paths[1], &b, &error) && !(result = record_diff(&a, &b)))
        (void)FAIL_NO_MEMORY(&error);
    const int status = result ? show_records(result, settings) : print_error(&error);
    json_decref(result);
    record_close(&a);
    record_close(&b);
    return status;
}

static int diff_snapshots(char *const *sources, const struct tolerance *tolerance,
                          enum format format)
{
    struct error error;
    json_t *before = NULL, *after = NULL, *result = NULL;
    if (!refuse_tolerance(tolerance, "snapshots", &error) &&
        !snapshot_load(sources[0], &before, &error) && !snapshot_load(sources[1], &after, &error) &&
        !(result = snapshot_diff(before, after)))
        (void)FAIL_NO_MEMORY(&error);
    const int status = result ? print_result(result, format, view_snapshot_diff, EXIT_PASSED)
                              : print_error(&error);
    json_decref(before);
    json_decref(after);
    json_decref(result);
    return status;
}

static int diff(const void *parsed, char *const *paths)
{
    const struct settings *settings = parsed;
    const struct tolerance tolerance = tolerance_of(&settings->tolerance);
    if ((names_record(paths[0]) || names_record(paths[1])) && !names_snapshot(paths[0]) &&
        !names_snapshot(paths[1]))
        return diff_records(paths, &tolerance, settings);
    if (is_snapshot_source(paths[0]) || is_snapshot_source(paths[1]))
        return diff_snapshots(paths, &tolerance, settings->format);
    struct error error;
    json_t *result;
    mapping_allow();
    const int status = tensor_files_compare(paths[0], paths[1], &tolerance, &result, &error)
                           ? print_error(&error)
                           : show(result, settings->format);
    json_decref(result);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "REFERENCE CANDIDATE",
    .summary = "what changed between two records, tensor files or memory snapshots",
    .description =
        "Shows what changed between two records, largest first, after whatever makes them unlike. "
        "Exits with 1 if their outputs differ, with 3 if one is unfinished or they have nothing in "
        "common, and otherwise with 0. "
        "Or compares two .safetensors, .npy or .npz files, tensor by tensor. Without a tolerance "
        "every element must have the same bits, and a NaN or an infinity must in any case. "
        "Exits with 0 if they agree, 1 if not, and 2 if a file can't be read. "
        "Or shows what changed between two snapshots, each a saved file or RECORD:NAME, and exits "
        "with 0. A repeated name is NAME#N, and one that several processes use is NAME@PROCESS.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .fewest_operands = 2,
    .most_operands = 2,
    .run = diff,
};
