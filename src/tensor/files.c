/* What one tensor file holds, and where. */
#include "tensor/files.h"

#include <stdio.h>

#include "tensor/findings.h"

#define LISTING_SCHEMA_VERSION 1

bool tensor_file_is_recognised(const char *path)
{
    return catalog_recognises(path);
}

static json_t *tensor_json(const struct tensor *tensor)
{
    /* clang-format off */
    json_t *entry = json_pack("{so ss so sI sI ss ss}",
        "name", json_text(tensor->name),
        "dtype", tensor->dtype->name,
        "shape", shape_json(tensor),
        "element_count", (json_int_t)tensor->elements,
        "size_bytes", (json_int_t)tensor->size_bytes,
        "order", tensor->is_column_major ? "column_major" : "row_major",
        "byte_order", tensor->is_big_endian ? "big" : "little");
    /* clang-format on */
    if (tensor->deflated_bytes)
        json_object_set_new(entry, "compressed_bytes",
                            json_integer((json_int_t)tensor->deflated_bytes));
    else
        json_object_set_new(entry, "offset_bytes", json_integer((json_int_t)tensor->offset));
    return entry;
}

static json_t *listing_of(const struct catalog *catalog)
{
    json_t *tensors = json_array(), *unavailable = json_object();
    ARRAY_EACH(tensor, catalog->tensors) {
        if (json_array_append_new(tensors, tensor_json(tensor))) {
            json_decref(tensors);
            tensors = NULL; /* which fails the whole listing */
            break;
        }
    }
    if (!catalog->metadata)
        json_object_set_new(unavailable, "metadata", json_string("it is too large to list"));
    /* clang-format off */
    return json_pack("{si ss so ss sI sO? so so}",
        "schema_version", LISTING_SCHEMA_VERSION,
        "kind", "tensor_listing",
        "path", json_text(catalog->path),
        "format", catalog_format_name(catalog),
        "size_bytes", (json_int_t)catalog->file_bytes,
        "metadata", catalog->metadata,
        "tensors", tensors,
        "unavailable", unavailable);
    /* clang-format on */
}

enum status tensor_file_describe(const char *path, json_t **result, struct error *error)
{
    struct catalog catalog;
    const enum status status = catalog_open(path, &catalog, error);
    *result = status ? NULL : listing_of(&catalog);
    catalog_close(&catalog);
    return status || *result ? status : FAIL_NO_MEMORY(error);
}

static enum status fail_unknown(const struct catalog *catalog, const char *name,
                                struct error *error)
{
    char remedy[sizeof error->remedy] = "name a file that holds it";
    size_t nearest = SIZE_MAX;
    ARRAY_EACH(tensor, catalog->tensors) {
        const size_t distance = edit_distance(tensor->name, name);
        if (distance < nearest) {
            nearest = distance;
            snprintf(remedy, sizeof remedy, "did you mean '%.180s'? `assay inspect` lists them all",
                     tensor->name);
        }
    }
    return FAIL(error, STATUS_BAD_INPUT, remedy, "%s has no tensor '%s'", catalog->path, name);
}

static enum status locate(const struct catalog *catalog, const char *name, uint64_t *offset,
                          uint64_t *size, struct error *error)
{
    const struct tensor *tensor = catalog_find(catalog, name);
    if (!tensor)
        return fail_unknown(catalog, name, error);
    if (!tensor->size_bytes)
        return FAIL(error, STATUS_BAD_INPUT, "name a tensor that has elements",
                    "tensor '%s' in %s is empty", name, catalog->path);
    if (tensor->deflated_bytes)
        return FAIL(error, STATUS_BAD_INPUT, "save the file without compression",
                    "tensor '%s' in %s is compressed, so its bytes aren't in the file as they are",
                    name, catalog->path);
    *offset = tensor->offset;
    *size = tensor->size_bytes;
    return STATUS_OK;
}

enum status tensor_file_locate(const char *path, const char *name, uint64_t *offset, uint64_t *size,
                               struct error *error)
{
    struct catalog catalog;
    const bool failed =
        catalog_open(path, &catalog, error) || locate(&catalog, name, offset, size, error);
    catalog_close(&catalog);
    return failed ? error_status(error) : STATUS_OK;
}
