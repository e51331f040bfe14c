/* Opens a tensor file, tells its format from its content, and keeps its list of tensors. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "tensor/formats.h"
#include "tensor/zip.h"

/* Two lists of this size, and the buffers of a comparison, stay well under 256 MiB. */
#define MAX_HELD_BYTES (48 * MIB)
#define ALLOCATION_OVERHEAD_BYTES 16
#define JSON_SPACE " \t\r\n"

/* The start of a file, with zeros after it. It has room for a zip member's name. */
struct opening {
    char bytes[TENSOR_MAX_NAME_BYTES + 64];
};

static uint64_t header_length(const struct opening *opening)
{
    uint64_t length;
    memcpy(&length, opening->bytes, sizeof length);
    return length;
}

static bool has_json_header(const struct opening *opening)
{
    const char *at = opening->bytes + 8;
    at += strspn(at, JSON_SPACE);
    if (*at++ != '{')
        return false;
    at += strspn(at, JSON_SPACE);
    return *at == '"' || *at == '}';
}

static bool is_safetensors(const struct opening *opening)
{
    return header_length(opening) >= 2 && header_length(opening) <= SAFETENSORS_MAX_HEADER_BYTES &&
           has_json_header(opening);
}

static bool is_zip(const struct opening *opening)
{
    return starts_with(opening->bytes, ZIP_MEMBER_MAGIC) ||
           starts_with(opening->bytes, ZIP_END_MAGIC);
}

static bool is_npz(const struct opening *opening)
{
    enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
    uint16_t length;
    memcpy(&length, opening->bytes + NAME_LENGTH_AT, sizeof length);
    return starts_with(opening->bytes, ZIP_END_MAGIC) ||
           (is_zip(opening) && length >= 4 && length <= sizeof opening->bytes - NAME_AT &&
            memcmp(opening->bytes + NAME_AT + length - 4, ".npy", 4) == 0);
}

static bool is_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (!bytes[i] || ((bytes[i] < ' ' || bytes[i] > '~') && !strchr(JSON_SPACE, bytes[i])))
            return false;
    }
    return true;
}

static enum status read_opening(const char *path, struct catalog *catalog, struct opening *opening,
                                struct error *error)
{
    *catalog = (struct catalog){.path = path, .fd = -1};
    *opening = (struct opening){0};
    if (file_open_regular(AT_FDCWD, path, 0, &catalog->fd, error))
        return error_status(error);
    struct stat status;
    if (fstat(catalog->fd, &status) != 0)
        return FAIL_ERRNO(error, "can't examine %s", path);
    catalog->file_bytes = (uint64_t)status.st_size;
    catalog->modified_ns = timespec_ns(status.st_mtim);
    return catalog_read(catalog, 0, opening->bytes,
                        MIN(catalog->file_bytes, sizeof opening->bytes - 1), error);
}

bool catalog_recognises(const char *path)
{
    struct catalog catalog;
    struct opening opening;
    struct error error;
    const bool is_read = !read_opening(path, &catalog, &opening, &error);
    catalog_close(&catalog);
    return is_read &&
           (is_safetensors(&opening) || starts_with(opening.bytes, NPY_MAGIC) || is_npz(&opening));
}

static enum status list_tensors(struct catalog *catalog, const struct opening *opening,
                                struct error *error)
{
    const char *bytes = opening->bytes, *path = catalog->path;
    /* First, because a header's length can spell another format's magic number. */
    if (is_safetensors(opening))
        return safetensors_list(catalog, error);
    if (starts_with(bytes, NPY_MAGIC))
        return npy_list(catalog, error);
    if (is_zip(opening))
        return npz_list(catalog, error);
    if (starts_with(bytes, "version https://git-lfs"))
        return FAIL(error, STATUS_BAD_INPUT, "fetch the real file with `git lfs pull`",
                    "%s is a Git LFS pointer, not the file that it stands for", path);
    /* A damaged one: its reader can say what is wrong. */
    if (bytes[8] == '{' && !is_text(bytes, 8))
        return safetensors_list(catalog, error);
    if (bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)
        return FAIL(error, STATUS_BAD_INPUT, "save the tensors as .safetensors, .npy or .npz",
                    "%s holds pickled objects, which can't be read without running them", path);
    if (catalog->file_bytes < 10)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated or isn't a tensor file: it has only %" PRIu64 " bytes", path,
                    catalog->file_bytes);
    return FAIL(error, STATUS_BAD_INPUT, "name a .safetensors, .npy or .npz file",
                "%s isn't a tensor file", path);
}

enum status catalog_open(const char *path, struct catalog *catalog, struct error *error)
{
    struct opening opening;
    if (read_opening(path, catalog, &opening, error))
        return error_status(error);
    catalog->metadata = json_object();
    if (list_tensors(catalog, &opening, error))
        return error_status(error);
    return catalog_sort_by_name(catalog, error);
}

void catalog_close(struct catalog *catalog)
{
    ARRAY_EACH(tensor, catalog->tensors)
        free(tensor->shape);
    ARRAY_FREE(catalog->tensors);
    json_decref(catalog->metadata);
    catalog->metadata = NULL;
    close_fd(&catalog->fd);
}

const char *catalog_format_name(const struct catalog *catalog)
{
    static const char *const names[] = {"safetensors", "npy", "npz"};
    return names[catalog->format];
}

static enum status fail_shrunk(const struct catalog *catalog, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, "wait until nothing is writing to it",
                "%s shrank while it was being read", catalog->path);
}

enum status catalog_read(const struct catalog *catalog, uint64_t offset, void *bytes, size_t size,
                         struct error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            pread(catalog->fd, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return FAIL_ERRNO(error, "can't read %s", catalog->path);
        if (got == 0)
            return fail_shrunk(catalog, error);
        done += (size_t)got;
    }
    return STATUS_OK;
}

enum status catalog_check_unchanged(const struct catalog *catalog, struct error *error)
{
    struct stat status;
    if (fstat(catalog->fd, &status) != 0)
        return FAIL_ERRNO(error, "can't examine %s", catalog->path);
    if ((uint64_t)status.st_size < catalog->file_bytes)
        return fail_shrunk(catalog, error);
    if ((uint64_t)status.st_size > catalog->file_bytes ||
        timespec_ns(status.st_mtim) != catalog->modified_ns)
        return FAIL(error, STATUS_BAD_INPUT, "wait until nothing is writing to it",
                    "%s changed while it was being read", catalog->path);
    return STATUS_OK;
}

enum status catalog_measure(const struct catalog *catalog, struct tensor *tensor,
                            struct error *error)
{
    uint64_t elements = 1, bits = 0;
    unsigned long_axes = 0;
    bool overflows = false;
    for (unsigned axis = 0; axis < tensor->rank; axis++) {
        overflows |= __builtin_mul_overflow(elements, tensor->shape[axis], &elements);
        overflows |= tensor->shape[axis] > INT64_MAX;
        long_axes += tensor->shape[axis] > 1;
    }
    if (overflows || __builtin_mul_overflow(elements, tensor->dtype->bits, &bits))
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s: the shape of tensor '%.200s' overflows 64 bits", catalog->path,
                    tensor->name);
    if (bits % 8)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s: tensor '%.200s' has %" PRIu64 " bits, which don't fill whole bytes",
                    catalog->path, tensor->name, bits);
    tensor->elements = elements;
    tensor->size_bytes = bits / 8;
    tensor->is_column_major &= elements && long_axes > 1;
    tensor->is_big_endian &= tensor->dtype->bits > 8;
    return STATUS_OK;
}

enum status catalog_add(struct catalog *catalog, const struct tensor *tensor, struct error *error)
{
    const size_t shape_bytes = tensor->rank * sizeof *tensor->shape;
    const size_t name_bytes = strlen(tensor->name) + 1;
    catalog->held_bytes += sizeof *tensor + shape_bytes + name_bytes + ALLOCATION_OVERHEAD_BYTES;
    if (catalog->held_bytes > MAX_HELD_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, "split it into shards",
                    "%s has too many tensors: the list of the first %zu takes %zu MiB",
                    catalog->path, catalog->tensors.count, MAX_HELD_BYTES / MIB);
    /* One allocation holds the shape and then the name. */
    struct tensor copy = *tensor;
    copy.shape = malloc(shape_bytes + name_bytes);
    if (!copy.shape)
        return FAIL_NO_MEMORY(error);
    memcpy(copy.shape, tensor->shape, shape_bytes);
    copy.name = memcpy(copy.shape + tensor->rank, tensor->name, name_bytes);
    if (ARRAY_APPEND(catalog->tensors, copy))
        return STATUS_OK;
    free(copy.shape);
    return FAIL_NO_MEMORY(error);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tensor *)a)->name, ((const struct tensor *)b)->name);
}

enum status catalog_sort_by_name(struct catalog *catalog, struct error *error)
{
    ARRAY_SORT(catalog->tensors, by_name);
    for (size_t i = 1; i < catalog->tensors.count; i++) {
        const struct tensor *tensor = &catalog->tensors.items[i];
        if (by_name(tensor - 1, tensor) == 0)
            return FAIL(error, STATUS_BAD_INPUT, "write it again with a name for each tensor",
                        "%s has the duplicate name '%.200s'", catalog->path, tensor->name);
    }
    return STATUS_OK;
}

const struct tensor *catalog_find(const struct catalog *catalog, const char *name)
{
    const struct tensor key = {.name = name};
    if (!catalog->tensors.count)
        return NULL;
    return bsearch(&key, catalog->tensors.items, catalog->tensors.count, sizeof key, by_name);
}

static uint64_t end_of(const struct tensor *tensor)
{
    return tensor->offset + (tensor->deflated_bytes ? tensor->deflated_bytes : tensor->size_bytes);
}

static int by_offset(const void *left, const void *right)
{
    const struct tensor *a = left, *b = right;
    return a->offset != b->offset ? THREE_WAY(a->offset, b->offset)
                                  : THREE_WAY(end_of(a), end_of(b));
}

enum status catalog_sort_by_offset(struct catalog *catalog, struct error *error)
{
    ARRAY_SORT(catalog->tensors, by_offset);
    for (size_t i = 1; i < catalog->tensors.count; i++) {
        const struct tensor *tensor = &catalog->tensors.items[i];
        if (tensor->offset < end_of(tensor - 1))
            return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                        "%s: tensors '%.200s' and '%.200s' overlap", catalog->path, tensor[-1].name,
                        tensor->name);
    }
    return STATUS_OK;
}
