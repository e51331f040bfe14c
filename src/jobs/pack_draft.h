/* What the lines of a description have said so far. docs/pack.md gives the syntax. */
#ifndef ASSAY_JOBS_PACK_DRAFT_H
#define ASSAY_JOBS_PACK_DRAFT_H

#include "codec/expression.h"
#include "module/module.h"
#include "record/launch.h"
#include "tensor/catalog.h"

/* A buffer, or the contents of a module's variable. */
struct array {
    char *name;
    bool is_variable;
    uint64_t address;
    struct blob blob;
    const struct dtype *dtype;
    unsigned rank;
    uint64_t shape[TENSOR_MAX_RANK];
};

struct packed_module {
    char *path; /* NULL until a line names one */
    struct code code;
    struct module_listing listing; /* empty for source */
    struct blob blob;
};

/* What a launch inherits from the lines before the first heading, and may replace. */
struct scope {
    struct packed_module module;
    char *options;
};

struct draft {
    const char *path;
    struct chunk_store *store; /* NULL while only checking */
    struct text *warning;      /* about the first value that may not be what was meant */
    struct names names;
    ARRAY(struct array) arrays; /* a later one hides an earlier one of its name */
    struct scope common, own;
    size_t common_arrays;
    struct names common_names;

    char *kernel; /* the heading of the present launch; NULL before the first */
    size_t heading_line;
    struct kernel_call call;
    uint64_t cluster[3]; /* zeros if there is none */
};

static inline const struct packed_module *draft_module(const struct draft *draft)
{
    return draft->own.module.path ? &draft->own.module : &draft->common.module;
}

/* pack_description.c: appends the journal's entries to `entries`, which may be NULL. */
enum status description_read(const char *path, const char *text, struct chunk_store *store,
                             json_t *entries, struct error *error);

/* pack_values.c: a new path for a file that the description names, with or without quotes. */
char *description_path(const struct draft *draft, const char *name);
const struct array *draft_find_array(const struct draft *draft, const char *name, bool is_variable);

/* These cut their text up. */
enum status argument_parse(const struct draft *draft, char *text, struct argument *argument,
                           struct error *error);
enum status array_parse(const struct draft *draft, char *text, struct array *array,
                        struct error *error);

/* pack_launch.c: checks the present launch against its module, and gives its new entry. */
enum status draft_launch_json(struct draft *draft, json_t **entry, struct error *error);

#endif
