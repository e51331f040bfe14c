/* NumPy's .npy format: a Python dictionary that describes one array, and then its data. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "tensor/formats.h"

/* The format has no name for its array. */
#define NPY_TENSOR_NAME "array"

struct cursor {
    const uint8_t *at, *end;
};

struct description {
    char dtype[32];
    bool has_dtype, has_order, has_shape, is_structured;
};

static void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at && strchr(" \t\r\n", *cursor->at))
        cursor->at++;
}

static bool take(struct cursor *cursor, const char *token)
{
    const size_t length = strlen(token);
    skip_spaces(cursor);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, token, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool take_string(struct cursor *cursor, char *string, size_t size)
{
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    const uint8_t *close = memchr(cursor->at, cursor->at[-1], (size_t)(cursor->end - cursor->at));
    const size_t length = close ? (size_t)(close - cursor->at) : size;
    if (length >= size || memchr(cursor->at, '\0', length))
        return false;
    memcpy(string, cursor->at, length);
    string[length] = '\0';
    cursor->at += length + 1;
    return true;
}

/* One beyond 64 bits becomes UINT64_MAX, which no shape survives. */
static bool take_count(struct cursor *cursor, uint64_t *count)
{
    skip_spaces(cursor);
    const uint8_t *start = cursor->at;
    for (*count = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
         cursor->at++) {
        if (__builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *cursor->at - '0', count))
            *count = UINT64_MAX;
    }
    if (cursor->at == start)
        return false;
    take(cursor, "L"); /* Python 2 wrote this after a long integer */
    return true;
}

static bool take_shape(struct cursor *cursor, struct tensor *tensor)
{
    if (!take(cursor, "("))
        return false;
    while (!take(cursor, ")")) {
        if (tensor->rank == TENSOR_MAX_RANK || !take_count(cursor, &tensor->shape[tensor->rank++]))
            return false;
        if (!take(cursor, ","))
            return tensor->rank > 1 && take(cursor, ")");
    }
    return true;
}

static bool take_member(struct cursor *cursor, struct description *description,
                        struct tensor *tensor)
{
    char key[16];
    if (!take_string(cursor, key, sizeof key) || !take(cursor, ":"))
        return false;
    if (strcmp(key, "descr") == 0 && !description->has_dtype) {
        description->has_dtype = true;
        description->is_structured = take(cursor, "[");
        return !description->is_structured &&
               take_string(cursor, description->dtype, sizeof description->dtype);
    }
    if (strcmp(key, "fortran_order") == 0 && !description->has_order) {
        description->has_order = true;
        tensor->is_column_major = take(cursor, "True");
        return tensor->is_column_major || take(cursor, "False");
    }
    if (strcmp(key, "shape") == 0 && !description->has_shape) {
        description->has_shape = true;
        return take_shape(cursor, tensor);
    }
    return false;
}

static bool take_dictionary(struct cursor *cursor, struct description *description,
                            struct tensor *tensor)
{
    if (!take(cursor, "{"))
        return false;
    for (bool may_continue = true; !take(cursor, "}"); may_continue = take(cursor, ",")) {
        if (!may_continue || !take_member(cursor, description, tensor))
            return false;
    }
    skip_spaces(cursor);
    return cursor->at == cursor->end && description->has_dtype && description->has_order &&
           description->has_shape;
}

static enum status choose_dtype(const char *subject, const char *code, struct tensor *tensor,
                                struct error *error)
{
    const char *kind = code + (*code && strchr("<>|=", *code));
    tensor->is_big_endian = *code == '>';
    tensor->dtype = dtype_of_numpy(kind);
    if (tensor->dtype)
        return STATUS_OK;
    if (*kind == 'O')
        return FAIL(error, STATUS_BAD_INPUT, "save it as an array of numbers",
                    "%s holds pickled objects, which can't be read without running them", subject);
    if (*kind == 'V' || strcmp(kind, "f1") == 0)
        return FAIL(error, STATUS_BAD_INPUT,
                    "NumPy drops the names of bfloat16 and FP8 types: save it as .safetensors",
                    "%s has the unsupported dtype '%s', which is only raw bytes", subject, code);
    return FAIL(error, STATUS_BAD_INPUT,
                "convert it to booleans, integers, or real or complex floats of up to 64 bits",
                "%s has the unsupported dtype '%s'", subject, code);
}

static enum status find_dictionary(const char *subject, const uint8_t *start, uint64_t stream_bytes,
                                   struct cursor *cursor, struct error *error)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8, SHORTEST_BYTES = 12 };
    if (stream_bytes < SHORTEST_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: it ends inside its header", subject);
    if (memcmp(start, NPY_MAGIC, VERSION_AT) != 0)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED, "%s isn't a NumPy array", subject);
    const unsigned major = start[VERSION_AT], minor = start[VERSION_AT + 1];
    if (major < 1 || major > 3 || minor)
        return FAIL(error, STATUS_BAD_INPUT, "save it in version 1, 2 or 3 of the format",
                    "%s has the unknown .npy version %u.%u", subject, major, minor);
    const size_t length_bytes = major == 1 ? 2 : 4;
    uint64_t length = 0;
    memcpy(&length, start + LENGTH_AT, length_bytes);
    const uint64_t end = LENGTH_AT + length_bytes + length;
    if (end > NPY_MAX_HEADER_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s claims a header of %" PRIu64 " bytes; the limit is %d", subject, end,
                    NPY_MAX_HEADER_BYTES);
    if (end > stream_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: it ends inside its header", subject);
    *cursor = (struct cursor){start + LENGTH_AT + length_bytes, start + end};
    return STATUS_OK;
}

enum status npy_parse(const struct catalog *catalog, const uint8_t *start, uint64_t stream_bytes,
                      struct tensor *tensor, struct error *error)
{
    char subject[800];
    if (catalog->format == TENSOR_FORMAT_NPZ)
        snprintf(subject, sizeof subject, "%.500s: tensor '%.200s'", catalog->path, tensor->name);
    else
        snprintf(subject, sizeof subject, "%.700s", catalog->path);
    struct cursor cursor;
    struct description description = {0};
    if (find_dictionary(subject, start, stream_bytes, &cursor, error))
        return error_status(error);
    const bool is_well_formed = take_dictionary(&cursor, &description, tensor);
    if (description.is_structured)
        return FAIL(error, STATUS_BAD_INPUT, "save each field as an array of its own",
                    "%s has an unsupported dtype: a structured one", subject);
    if (!is_well_formed)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s has a malformed header at byte %td", subject, cursor.at - start);
    if (choose_dtype(subject, description.dtype, tensor, error) ||
        catalog_measure(catalog, tensor, error))
        return error_status(error);

    tensor->lead_bytes = (uint32_t)(cursor.end - start);
    const uint64_t data_bytes = stream_bytes - tensor->lead_bytes;
    if (data_bytes < tensor->size_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes of data", subject,
                    data_bytes, tensor->size_bytes);
    /* NumPy would ignore them, but then a second array in the file would go unchecked. */
    if (data_bytes > tensor->size_bytes)
        return FAIL(error, STATUS_BAD_INPUT, "save several arrays with numpy.savez",
                    "%s has %" PRIu64 " bytes after its array", subject,
                    data_bytes - tensor->size_bytes);
    return STATUS_OK;
}

enum status npy_list(struct catalog *catalog, struct error *error)
{
    uint8_t start[NPY_MAX_HEADER_BYTES];
    uint64_t shape[TENSOR_MAX_RANK];
    struct tensor tensor = {.name = NPY_TENSOR_NAME, .shape = shape};
    catalog->format = TENSOR_FORMAT_NPY;
    if (catalog_read(catalog, 0, start, MIN(sizeof start, catalog->file_bytes), error) ||
        npy_parse(catalog, start, catalog->file_bytes, &tensor, error))
        return error_status(error);
    tensor.offset = tensor.lead_bytes;
    return catalog_add(catalog, &tensor, error);
}
