/* assay inspect */
#include "cli/output.h"
#include "report/views/views.h"
#include "tensor/files.h"

struct settings {
    int format;
};

static const struct option options[] = {FORMAT_OPTION(struct settings), {0}};

static int inspect(const void *parsed, char *const *paths)
{
    const struct settings *settings = parsed;
    struct error error;
    json_t *listing;
    const int status =
        tensor_file_describe(paths[0], &listing, &error)
            ? print_error(&error)
            : print_result(listing, settings->format, view_tensor_listing, EXIT_PASSED);
    json_decref(listing);
    return status;
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "list the tensors in a .safetensors, .npy or .npz file",
    .description = "Checks a file's structure and lists its tensors, without reading their data. "
                   "Exits with 2 if the file is damaged or of another kind.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .fewest_operands = 1,
    .most_operands = 1,
    .run = inspect,
};
