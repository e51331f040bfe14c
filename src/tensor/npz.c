/*
 * NumPy's .npz format: a zip archive of .npy files. minizip only finds the members. Their data is
 * read from the file directly, so that threads can share a stored one.
 */
#include <minizip/unzip.h>
#include <string.h>
#include <zlib.h>

#include "base/macros.h"
#include "tensor/formats.h"
#include "tensor/inflater.h"

#define MEMBER_SUFFIX ".npy"

enum { METHOD_STORED = 0, FLAG_ENCRYPTED = 1, EMPTY_ARCHIVE_BYTES = 22 };

static enum status fail_directory(const struct catalog *catalog, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                "%s is truncated or corrupt: its zip directory can't be read", catalog->path);
}

static enum status check_member(const struct catalog *catalog, const char *name,
                                const unz_file_info64 *member, struct error *error)
{
    if (strlen(name) != member->size_filename)
        return FAIL(error, STATUS_BAD_INPUT, "give the tensors names of at most 4096 bytes",
                    "%s: the name that starts '%.200s' is too long, or holds a zero byte",
                    catalog->path, name);
    if (ends_with(name, ".pkl"))
        return FAIL(error, STATUS_BAD_INPUT, "save the tensors as .safetensors, .npy or .npz",
                    "%s holds pickled objects, which can't be read without running them",
                    catalog->path);
    if (!ends_with(name, MEMBER_SUFFIX))
        return FAIL(error, STATUS_BAD_INPUT, "name an archive that numpy.savez wrote",
                    "%s holds '%.200s', which isn't a .npy file", catalog->path, name);
    if (member->flag & FLAG_ENCRYPTED ||
        (member->compression_method != METHOD_STORED && member->compression_method != Z_DEFLATED))
        return FAIL(error, STATUS_BAD_INPUT, "write it with numpy.savez or savez_compressed",
                    "%s: '%.200s' is encrypted, or compressed by a method other than deflate",
                    catalog->path, name);
    if (!member->compressed_size || (member->compression_method == METHOD_STORED &&
                                     member->compressed_size != member->uncompressed_size))
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED, "%s: '%.200s' has an impossible size",
                    catalog->path, name);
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

static enum status add_array(struct catalog *catalog, struct tensor *tensor, uint64_t stream_bytes,
                             struct error *error)
{
    uint8_t start[NPY_MAX_HEADER_BYTES];
    if (read_start(catalog, tensor, start, MIN(sizeof start, stream_bytes), error) ||
        npy_parse(catalog, start, stream_bytes, tensor, error))
        return error_status(error);
    if (!tensor->deflated_bytes)
        tensor->offset += tensor->lead_bytes;
    return catalog_add(catalog, tensor, error);
}

static enum status add_member(struct catalog *catalog, unzFile archive, struct error *error)
{
    char name[TENSOR_MAX_NAME_BYTES + sizeof MEMBER_SUFFIX] = "";
    unz_file_info64 member;
    if (unzGetCurrentFileInfo64(archive, &member, name, sizeof name - 1, NULL, 0, NULL, 0))
        return fail_directory(catalog, error);
    if (check_member(catalog, name, &member, error))
        return error_status(error);
    name[strlen(name) - strlen(MEMBER_SUFFIX)] = '\0';

    int method, level;
    if (unzOpenCurrentFile2(archive, &method, &level, true) != UNZ_OK)
        return fail_directory(catalog, error);
    const uint64_t offset = unzGetCurrentFileZStreamPos64(archive);
    unzCloseCurrentFile(archive);
    if (offset > catalog->file_bytes || member.compressed_size > catalog->file_bytes - offset)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: tensor '%.200s' ends after the file does", catalog->path,
                    name);

    uint64_t shape[TENSOR_MAX_RANK];
    struct tensor tensor = {
        .name = name,
        .shape = shape,
        .offset = offset,
        .deflated_bytes = member.compression_method == Z_DEFLATED ? member.compressed_size : 0,
        .checksum = (uint32_t)member.crc,
    };
    return add_array(catalog, &tensor, member.uncompressed_size, error);
}

static enum status add_members(struct catalog *catalog, unzFile archive, struct error *error)
{
    int result = unzGoToFirstFile(archive);
    for (; result == UNZ_OK; result = unzGoToNextFile(archive)) {
        if (add_member(catalog, archive, error))
            return error_status(error);
    }
    /* With exactly 65,535 members minizip distrusts the count, and runs off the directory's end. */
    unz_global_info64 directory;
    if (unzGetGlobalInfo64(archive, &directory) != UNZ_OK ||
        directory.number_entry != catalog->tensors.count || !catalog->tensors.count)
        return fail_directory(catalog, error);
    return catalog_sort_by_offset(catalog, error);
}

enum status npz_list(struct catalog *catalog, struct error *error)
{
    catalog->format = TENSOR_FORMAT_NPZ;
    /* numpy.savez writes this when given no arrays, and minizip can't open it. */
    if (catalog->file_bytes == EMPTY_ARCHIVE_BYTES) {
        uint8_t bytes[EMPTY_ARCHIVE_BYTES];
        if (catalog_read(catalog, 0, bytes, sizeof bytes, error))
            return error_status(error);
        if (memcmp(bytes, (uint8_t[EMPTY_ARCHIVE_BYTES]){'P', 'K', 5, 6}, sizeof bytes) == 0)
            return STATUS_OK;
    }
    unzFile archive = unzOpen64(catalog->path);
    if (!archive)
        return fail_directory(catalog, error);
    const enum status status = add_members(catalog, archive, error);
    unzClose(archive);
    return status;
}
