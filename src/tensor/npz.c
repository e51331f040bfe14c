/* NumPy's .npz format: a zip archive of .npy files, stored or deflated. */
#include <string.h>

#include "base/macros.h"
#include "tensor/formats.h"
#include "tensor/inflater.h"
#include "tensor/zip.h"

#define MEMBER_SUFFIX ".npy"

static enum status check_member(const char *path, const struct zip_member *member,
                                struct error *error)
{
    const bool is_stored = member->method == ZIP_STORED;
    if (ends_with(member->name, ".pkl"))
        return FAIL(error, STATUS_BAD_INPUT, "save the tensors as .safetensors, .npy or .npz",
                    "%s holds pickled objects, which can't be read without running them", path);
    if (!ends_with(member->name, MEMBER_SUFFIX))
        return FAIL(error, STATUS_BAD_INPUT, "name an archive that numpy.savez wrote",
                    "%s holds '%.200s', which isn't a .npy file", path, member->name);
    if (member->is_encrypted || (!is_stored && member->method != ZIP_DEFLATED))
        return FAIL(error, STATUS_BAD_INPUT, "write it with numpy.savez or savez_compressed",
                    "%s: '%.200s' is encrypted, or compressed by a method other than deflate", path,
                    member->name);
    if (!member->stored_bytes || (is_stored && member->stored_bytes != member->original_bytes))
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED, "%s: '%.200s' has an impossible size",
                    path, member->name);
    return STATUS_OK;
}

static enum status read_start(const struct catalog *catalog, const struct tensor *tensor,
                              uint8_t *start, size_t size, struct error *error)
{
    if (!tensor->deflated_bytes)
        return catalog_read(catalog, tensor->offset, start, size, error);
    struct inflater *inflater;
    const bool failed = inflater_open(catalog, tensor, &inflater, error) ||
                        inflater_read(inflater, start, size, error);
    inflater_close(inflater);
    return failed ? error_status(error) : STATUS_OK;
}

static enum status add_member(struct catalog *catalog, struct zip_member *member,
                              struct error *error)
{
    member->name[strlen(member->name) - strlen(MEMBER_SUFFIX)] = '\0';
    uint64_t shape[TENSOR_MAX_RANK];
    struct tensor tensor = {
        .name = member->name,
        .shape = shape,
        .offset = member->offset,
        .deflated_bytes = member->method == ZIP_DEFLATED ? member->stored_bytes : 0,
        .checksum = member->checksum,
    };
    uint8_t start[NPY_MAX_HEADER_BYTES];
    if (read_start(catalog, &tensor, start, MIN(sizeof start, member->original_bytes), error) ||
        npy_parse(catalog, start, member->original_bytes, &tensor, error))
        return error_status(error);
    if (!tensor.deflated_bytes)
        tensor.offset += tensor.lead_bytes;
    return catalog_add(catalog, &tensor, error);
}

enum status npz_list(struct catalog *catalog, struct error *error)
{
    catalog->format = TENSOR_FORMAT_NPZ;
    struct zip_directory directory;
    if (zip_find_directory(catalog, &directory, error))
        return error_status(error);
    while (directory.next < directory.end) {
        struct zip_member member;
        if (zip_next_member(catalog, &directory, &member, error) ||
            check_member(catalog->path, &member, error) || add_member(catalog, &member, error))
            return error_status(error);
    }
    return catalog_sort_by_offset(catalog, error);
}
