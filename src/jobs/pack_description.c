/* Reads a description's lines into a draft, and ends a launch at each heading. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "jobs/pack_draft.h"
#include "module/includes.h"
#include "module/shape.h"

/* Far from where Linux and the driver put things, so a fresh process can reserve it. */
#define FIRST_CUDA_ADDRESS UINT64_C(0x500000000000)

/* A multiple of 32 MiB, as a reservation needs. At least this much lies unmapped between buffers.
 */
#define CUDA_SPACING_BYTES ((uint64_t)1 << 30)

/* `name` is NULL unless there is one between the line's first word and its '='. */
struct line {
    const char *word;
    char *name, *value;
};

static struct scope *present_scope(struct draft *draft)
{
    return draft->kernel ? &draft->own : &draft->common;
}

static void scope_free(struct scope *scope)
{
    code_free_file(&scope->module.code);
    module_listing_free(&scope->module.listing);
    ARRAY_FREE(scope->module.blob.chunks);
    free(scope->module.path);
    free(scope->options);
    *scope = (struct scope){0};
}

static enum status fail_twice(const char *what, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, "take one out, or start another launch with [KERNEL]",
                "'%s' is given twice", what);
}

static const char *api_name(enum code_kind kind)
{
    return code_is_opencl(kind) ? "OpenCL" : kind == CODE_HSACO ? "HIP" : "CUDA";
}

static enum status read_module(struct draft *draft, struct line line, struct error *error)
{
    struct packed_module *module = &present_scope(draft)->module;
    struct code *code = &module->code;
    if (module->path)
        return fail_twice(line.word, error);
    if (draft->kernel && (draft->call.arguments.count || draft->call.shape.grid[0]))
        return FAIL(error, STATUS_BAD_INPUT, "move it up",
                    "the module must come first in a launch");
    if (!(module->path = description_path(draft, line.value)))
        return FAIL_NO_MEMORY(error);
    if (code_read_file(module->path, code, error))
        return error_status(error);
    const struct packed_module *common = &draft->common.module;
    if (common->path && strcmp(api_name(common->code.kind), api_name(code->kind)) != 0)
        return FAIL(error, STATUS_BAD_INPUT, "write a description for each",
                    "one module is for %s and another for %s", api_name(common->code.kind),
                    api_name(code->kind));
    const bool is_source = code->kind == CODE_CUDA_SOURCE || code->kind == CODE_OPENCL_SOURCE;
    if (is_source ? code_inline_includes(code, error) : module_list(code, &module->listing, error))
        return error_status(error);
    return draft->store
               ? blob_write(draft->store, code->bytes, code->size, NULL, &module->blob, error)
               : STATUS_OK;
}

static enum status read_options(struct draft *draft, struct line line, struct error *error)
{
    char **options = &present_scope(draft)->options;
    if (*options)
        return fail_twice(line.word, error);
    return (*options = strdup(line.value)) ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static enum status read_let(struct draft *draft, struct line line, struct error *error)
{
    int64_t value;
    return expression_evaluate(line.value, &draft->names, &value, error)
               ? error_status(error)
               : names_define(&draft->names, line.name, value, error);
}

static enum status place_buffer(const struct draft *draft, struct array *array, struct error *error)
{
    uint64_t end = FIRST_CUDA_ADDRESS - CUDA_SPACING_BYTES, total = array->blob.bytes;
    ARRAY_EACH(earlier, draft->arrays) {
        total += earlier->blob.bytes;
        end = earlier->is_variable ? end : earlier->address + earlier->blob.bytes;
    }
    if (total >= LAUNCH_MOST_BYTES || draft->arrays.count == NAMES_MOST)
        return FAIL(error, STATUS_BAD_INPUT, "check the shapes",
                    "a launch can have at most %d buffers, and less than 1 TiB in them",
                    NAMES_MOST);
    array->address = code_is_opencl(draft_module(draft)->code.kind)
                         ? launch_made_up_address(draft->arrays.count)
                         : roundup(end, CUDA_SPACING_BYTES) + CUDA_SPACING_BYTES;
    return STATUS_OK;
}

static enum status read_array(struct draft *draft, struct line line, struct error *error)
{
    struct array array = {.is_variable = strcmp(line.word, "variable") == 0};
    const struct array *earlier = draft_find_array(draft, line.name, array.is_variable);
    if (earlier && earlier >= draft->arrays.items + draft->common_arrays)
        return fail_twice(line.name, error);
    enum status status = array_parse(draft, line.value, &array, error);
    if (!status)
        status = place_buffer(draft, &array, error);
    if (!status && !((array.name = strdup(line.name)) && ARRAY_APPEND(draft->arrays, array)))
        status = FAIL_NO_MEMORY(error);
    if (status) {
        free(array.name);
        ARRAY_FREE(array.blob.chunks);
    }
    return status;
}

static enum status read_shape(struct draft *draft, struct line line, struct error *error)
{
    struct launch_shape *shape = &draft->call.shape;
    const bool is_given = strcmp(line.word, "grid") == 0    ? shape->grid[0]
                          : strcmp(line.word, "block") == 0 ? shape->block[0]
                                                            : shape->shared_bytes;
    return is_given ? fail_twice(line.word, error)
                    : launch_shape_set(shape, draft_module(draft)->code.kind, line.word, line.value,
                                       &draft->names, error);
}

static enum status read_cluster(struct draft *draft, struct line line, struct error *error)
{
    unsigned count;
    if (draft->cluster[0])
        return fail_twice(line.word, error);
    draft->cluster[1] = draft->cluster[2] = 1;
    return expression_list(line.value, &draft->names, 1, 3, draft->cluster, &count, error);
}

static enum status read_cooperative(struct draft *draft, struct line line, struct error *error)
{
    draft->call.cooperative = !strcasecmp(line.value, "true") || !strcasecmp(line.value, "yes");
    if (!draft->call.cooperative && strcasecmp(line.value, "false") && strcasecmp(line.value, "no"))
        return FAIL(error, STATUS_BAD_INPUT, "write `cooperative = true`",
                    "'%.100s' is neither true nor false", line.value);
    return STATUS_OK;
}

static enum status read_argument(struct draft *draft, struct line line, struct error *error)
{
    const char *name = line.name                                    ? line.name
                       : draft_find_array(draft, line.value, false) ? line.value
                                                                    : NULL;
    ARRAY_EACH(earlier, draft->call.arguments) {
        if (name && earlier->name && strcmp(earlier->name, name) == 0) {
            if (line.name)
                return fail_twice(name, error);
            name = NULL; /* one buffer in two arguments */
        }
    }
    if (draft->call.arguments.count == LAUNCH_MOST_ARGUMENTS)
        return FAIL(error, STATUS_BAD_INPUT, "start each launch with [KERNEL]",
                    "a launch has more than %d arguments", LAUNCH_MOST_ARGUMENTS);
    struct argument *argument = ARRAY_PUSH(draft->call.arguments);
    if (!argument || (name && !(argument->name = strdup(name))))
        return FAIL_NO_MEMORY(error);
    return argument_parse(draft, line.value, argument, error);
}

enum naming { UNNAMED, NAMED, MAY_BE_NAMED };
enum need { NEEDS_NOTHING, NEEDS_MODULE, NEEDS_LAUNCH, NEEDS_CUDA_LAUNCH };

static const struct line_kind {
    const char *word, *example;
    enum naming naming;
    enum need need;
    enum status (*read)(struct draft *draft, struct line line, struct error *error);
} line_kinds[] = {
    {"module", "module = kernels.cubin", UNNAMED, NEEDS_NOTHING, read_module},
    {"options", "options = -DTILE=16", UNNAMED, NEEDS_NOTHING, read_options},
    {"let", "let N = 1024", NAMED, NEEDS_NOTHING, read_let},
    {"buffer", "buffer x = x.npy", NAMED, NEEDS_MODULE, read_array},
    {"variable", "variable table = table.npy", NAMED, NEEDS_MODULE, read_array},
    {"grid", "grid = 32, 32", UNNAMED, NEEDS_LAUNCH, read_shape},
    {"block", "block = 256", UNNAMED, NEEDS_LAUNCH, read_shape},
    {"shared", "shared = 4096", UNNAMED, NEEDS_CUDA_LAUNCH, read_shape},
    {"cluster", "cluster = 2", UNNAMED, NEEDS_CUDA_LAUNCH, read_cluster},
    {"cooperative", "cooperative = true", UNNAMED, NEEDS_CUDA_LAUNCH, read_cooperative},
    {"arg", "arg n = i32(1024)", MAY_BE_NAMED, NEEDS_LAUNCH, read_argument},
};

static enum status check_need(const struct draft *draft, const struct line_kind *kind,
                              struct error *error)
{
    if (kind->need >= NEEDS_MODULE && !draft_module(draft)->path)
        return FAIL(error, STATUS_BAD_INPUT, "put `module = FILE` above it",
                    "'%s' comes before any module", kind->word);
    if (kind->need >= NEEDS_LAUNCH && !draft->kernel)
        return FAIL(error, STATUS_BAD_INPUT, "put the kernel's name above it, as [KERNEL]",
                    "'%s' is outside any launch", kind->word);
    if (kind->need == NEEDS_CUDA_LAUNCH && code_is_opencl(draft_module(draft)->code.kind))
        return FAIL(error, STATUS_BAD_INPUT, "take it out; local memory is `arg local(BYTES)`",
                    "'%s' is only for CUDA", kind->word);
    return STATUS_OK;
}

static enum status read_rest(struct draft *draft, const struct line_kind *kind, char *rest,
                             struct error *error)
{
    struct line line = {kind->word, .value = typed_trim(rest + (*rest == '='))};
    if (kind->naming == NAMED || (kind->naming == MAY_BE_NAMED && strchr(line.value, '='))) {
        if (split_assignment(rest, kind->example, &line.name, &line.value, error))
            return error_status(error);
    } else if (kind->naming == UNNAMED && *rest != '=') {
        line.value = NULL;
    }
    if (!line.value || (!*line.value && kind->read != read_options)) {
        error_set(error, STATUS_BAD_INPUT, "", "'%s' needs '=' and a value", kind->word);
        snprintf(error->remedy, sizeof error->remedy, "write it like '%s'", kind->example);
        return STATUS_BAD_INPUT;
    }
    return check_need(draft, kind, error) ? error_status(error) : kind->read(draft, line, error);
}

static enum status read_line(struct draft *draft, char *text, struct error *error)
{
    char word[NAME_BYTES];
    const size_t length = strcspn(text, " =:");
    snprintf(word, sizeof word, "%.*s", (int)MIN(length, sizeof word), text);
    struct suggestion suggestion = {.word = word};
    for (size_t i = 0; i < LENGTH(line_kinds); i++) {
        suggestion_offer(&suggestion, line_kinds[i].word);
        if (strcmp(word, line_kinds[i].word) == 0)
            return read_rest(draft, &line_kinds[i], typed_trim(text + length), error);
    }
    return FAIL(error, STATUS_BAD_INPUT,
                suggestion_or(&suggestion,
                              "start a line with [KERNEL], module, options, let, buffer, "
                              "variable, grid, block, shared, cluster, cooperative or arg"),
                "no line starts with '%s'", word);
}

/* size(BUFFER) and shape(BUFFER, AXIS) */
static enum status resolve(const void *self, const char *operand, struct suggestion *name,
                           bool *is_known, int64_t *value, struct error *error)
{
    const struct draft *draft = self;
    if (!operand)
        return STATUS_OK;
    suggestion_offer(name, "size");
    suggestion_offer(name, "shape");
    const bool is_size = strcmp(name->word, "size") == 0;
    if (!(*is_known = is_size || strcmp(name->word, "shape") == 0))
        return STATUS_OK;
    char buffer[NAME_BYTES];
    const size_t length = name_length(operand);
    snprintf(buffer, sizeof buffer, "%.*s", (int)length, operand);
    const struct array *array = draft_find_array(draft, buffer, false);
    const char *rest = operand + length + strspn(operand + length, " ");
    if (!array || *rest != (is_size ? '\0' : ','))
        return FAIL(error, STATUS_BAD_INPUT, "write size(x) or shape(x, 0), below `buffer x = ...`",
                    "%s(%s) isn't about a buffer", name->word, operand);
    *value = (int64_t)(array->blob.bytes / dtype_element_bytes(array->dtype));
    if (is_size)
        return STATUS_OK;
    if (expression_evaluate(rest + 1, &draft->names, value, error))
        return error_status(error);
    if (*value < 0 || *value >= array->rank)
        return FAIL(error, STATUS_BAD_INPUT, "axes count from 0",
                    "'%s' has no axis %" PRId64 ": it has %u", buffer, *value, array->rank);
    *value = (int64_t)array->shape[*value];
    return STATUS_OK;
}

static void drop_arrays(struct draft *draft, size_t kept)
{
    while (draft->arrays.count > kept) {
        struct array *array = &draft->arrays.items[--draft->arrays.count];
        free(array->name);
        ARRAY_FREE(array->blob.chunks);
    }
}

static void forget_launch(struct draft *draft)
{
    scope_free(&draft->own);
    drop_arrays(draft, draft->common_arrays);
    kernel_call_free(&draft->call);
    free(draft->kernel);
    draft->kernel = NULL;
    draft->call = (struct kernel_call){0};
    memset(draft->cluster, 0, sizeof draft->cluster);
}

static enum status copy_names(const struct names *from, struct names *to, struct error *error)
{
    ARRAY_FREE(to->definitions);
    ARRAY_EACH(definition, from->definitions) {
        if (!ARRAY_APPEND(to->definitions, *definition))
            return FAIL_NO_MEMORY(error);
    }
    return STATUS_OK;
}

static enum status end_launch(struct draft *draft, json_t *entries, struct error *error)
{
    if (!draft->kernel) {
        draft->common_arrays = draft->arrays.count;
        return copy_names(&draft->names, &draft->common_names, error);
    }
    json_t *entry;
    if (draft_launch_json(draft, &entry, error))
        return typed_blame(error, "%s:%zu", draft->path, draft->heading_line);
    if (json_array_append_new(entries, entry) && entries)
        return FAIL_NO_MEMORY(error);
    forget_launch(draft);
    return copy_names(&draft->common_names, &draft->names, error);
}

static enum status begin_launch(struct draft *draft, struct typed_lines *lines, struct error *error)
{
    char *name = typed_heading(&lines->line);
    if (!name || !*name)
        return FAIL(error, STATUS_BAD_INPUT, "write [KERNEL] on a line of its own",
                    "the heading has no name, or doesn't end with ']'");
    draft->heading_line = lines->number;
    return (draft->kernel = strdup(name)) ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static enum status read_lines(struct draft *draft, struct typed_lines *lines, json_t *entries,
                              struct error *error)
{
    while (typed_next_line(lines)) {
        const bool is_heading = *lines->line.bytes == '[';
        if (is_heading && end_launch(draft, entries, error))
            return error_status(error);
        if (is_heading ? begin_launch(draft, lines, error)
                       : read_line(draft, lines->line.bytes, error))
            return typed_blame(error, "%s:%zu", draft->path, lines->number);
    }
    if (lines->line.failed)
        return FAIL_NO_MEMORY(error);
    if (!draft->kernel)
        return FAIL(error, STATUS_BAD_INPUT, "start one with the kernel's name, as [KERNEL]",
                    "%s describes no launch", draft->path);
    return end_launch(draft, entries, error);
}

enum status description_read(const char *path, const char *text, struct chunk_store *store,
                             json_t *entries, struct error *error)
{
    struct text warning = {0};
    struct draft draft = {.path = path,
                          .store = store,
                          .warning = &warning,
                          .names = {.resolve = resolve, .self = &draft}};
    struct typed_lines lines = {.rest = text};
    const enum status status = read_lines(&draft, &lines, entries, error);
    if (entries && warning.length)
        json_array_append_new(
            entries, json_pack("{ss so}", "entry", "note", "text", json_text(warning.bytes)));
    text_free(&warning);
    text_free(&lines.line);
    forget_launch(&draft);
    scope_free(&draft.common);
    drop_arrays(&draft, 0);
    ARRAY_FREE(draft.arrays);
    ARRAY_FREE(draft.names.definitions);
    ARRAY_FREE(draft.common_names.definitions);
    return status;
}
