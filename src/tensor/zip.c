#include "tensor/zip.h"

#include <string.h>

#include "base/macros.h"

/* The records as the format lays them out. Each is little-endian, as the host is. */
struct __attribute__((packed)) end_record {
    char magic[4];
    uint16_t disk, directory_disk, disk_members, members;
    uint32_t directory_bytes, directory_offset;
    uint16_t comment_bytes;
};

struct __attribute__((packed)) end_record64 {
    char magic[4];
    uint64_t record_bytes;
    uint16_t writer_version, reader_version;
    uint32_t disk, directory_disk;
    uint64_t disk_members, members, directory_bytes, directory_offset;
    char locator_magic[4], locator[16];
};

struct __attribute__((packed)) member_fields {
    uint16_t reader_version, flags, method, time, date;
    uint32_t checksum, stored_bytes, original_bytes;
    uint16_t name_bytes, extra_bytes;
};

struct __attribute__((packed)) directory_entry {
    char magic[4];
    uint16_t writer_version;
    struct member_fields fields;
    uint16_t comment_bytes, disk, internal_attributes;
    uint32_t external_attributes, header_offset;
};

struct __attribute__((packed)) local_header {
    char magic[4];
    struct member_fields fields;
};

enum { FLAG_ENCRYPTED = 1, EXTRA_ZIP64 = 1 };

static bool is_magic(const void *bytes, const char *magic)
{
    return memcmp(bytes, magic, 4) == 0;
}

static enum status fail_directory(const struct catalog *catalog, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                "%s is truncated or corrupt: its zip directory can't be read", catalog->path);
}

/* Reads bytes that must lie before `limit`. */
static enum status read_before(const struct catalog *catalog, uint64_t limit, uint64_t offset,
                               void *bytes, size_t size, struct error *error)
{
    if (offset > limit || size > limit - offset)
        return fail_directory(catalog, error);
    return catalog_read(catalog, offset, bytes, size, error);
}

/* Only a comment may follow it. */
static enum status find_end_record(const struct catalog *catalog, struct end_record *record,
                                   uint64_t *offset, struct error *error)
{
    uint8_t tail[sizeof *record + UINT16_MAX];
    const size_t size = MIN(sizeof tail, catalog->file_bytes);
    if (catalog_read(catalog, catalog->file_bytes - size, tail, size, error))
        return error_status(error);
    for (size_t back = sizeof *record; back <= size; back++) {
        memcpy(record, tail + size - back, sizeof *record);
        *offset = catalog->file_bytes - back;
        if (is_magic(record->magic, ZIP_END_MAGIC) &&
            record->comment_bytes == back - sizeof *record)
            return STATUS_OK;
    }
    return fail_directory(catalog, error);
}

enum status zip_find_directory(const struct catalog *catalog, struct zip_directory *directory,
                               struct error *error)
{
    struct end_record record;
    struct end_record64 wide = {0};
    uint64_t end;
    if (find_end_record(catalog, &record, &end, error) ||
        (end >= sizeof wide && catalog_read(catalog, end - sizeof wide, &wide, sizeof wide, error)))
        return error_status(error);
    const bool is_wide = is_magic(wide.magic, "PK\6\6") && is_magic(wide.locator_magic, "PK\6\7");
    const uint64_t start = is_wide ? wide.directory_offset : record.directory_offset;
    const uint64_t size = is_wide ? wide.directory_bytes : record.directory_bytes;
    end -= is_wide ? sizeof wide : 0;
    if (start > end || size != end - start)
        return fail_directory(catalog, error);
    *directory = (struct zip_directory){start, start, end};
    return STATUS_OK;
}

/* Each value that was too large for its field is next in the ZIP64 block of the extra bytes. */
static bool widen_fields(const uint8_t *extra, size_t size, uint64_t *const values[3])
{
    struct {
        uint16_t kind, bytes;
    } block = {0};
    size_t at = 0;
    while (block.kind != EXTRA_ZIP64 && at + block.bytes + sizeof block <= size) {
        at += block.bytes + sizeof block;
        memcpy(&block, extra + at - sizeof block, sizeof block);
    }
    const size_t end = block.kind == EXTRA_ZIP64 ? MIN(at + block.bytes, size) : 0;
    for (size_t i = 0; i < 3; i++) {
        if (*values[i] != UINT32_MAX)
            continue;
        if (at + sizeof(uint64_t) > end)
            return false;
        memcpy(values[i], extra + at, sizeof(uint64_t));
        at += sizeof(uint64_t);
    }
    return true;
}

/* Moves the member's offset from its local header to its data. */
static enum status find_data(const struct catalog *catalog, const struct zip_directory *directory,
                             struct zip_member *member, struct error *error)
{
    struct local_header header;
    if (read_before(catalog, directory->start, member->offset, &header, sizeof header, error))
        return error_status(error);
    if (!is_magic(header.magic, ZIP_MEMBER_MAGIC))
        return fail_directory(catalog, error);
    member->offset += sizeof header + header.fields.name_bytes + header.fields.extra_bytes;
    if (member->offset > directory->start ||
        member->stored_bytes > directory->start - member->offset)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: '%.200s' runs past the end of the data", catalog->path,
                    member->name);
    return STATUS_OK;
}

enum status zip_next_member(const struct catalog *catalog, struct zip_directory *directory,
                            struct zip_member *member, struct error *error)
{
    struct directory_entry entry;
    if (read_before(catalog, directory->end, directory->next, &entry, sizeof entry, error))
        return error_status(error);
    const struct member_fields fields = entry.fields;
    const uint64_t name_at = directory->next + sizeof entry, extra_at = name_at + fields.name_bytes;
    directory->next = extra_at + fields.extra_bytes + entry.comment_bytes;
    if (!is_magic(entry.magic, "PK\1\2") || directory->next > directory->end)
        return fail_directory(catalog, error);
    *member = (struct zip_member){.method = fields.method,
                                  .is_encrypted = fields.flags & FLAG_ENCRYPTED,
                                  .checksum = fields.checksum,
                                  .offset = entry.header_offset,
                                  .stored_bytes = fields.stored_bytes,
                                  .original_bytes = fields.original_bytes};
    uint8_t extra[UINT16_MAX];
    if (catalog_read(catalog, name_at, member->name,
                     MIN(fields.name_bytes, sizeof member->name - 1), error) ||
        catalog_read(catalog, extra_at, extra, fields.extra_bytes, error))
        return error_status(error);
    if (strlen(member->name) != fields.name_bytes)
        return FAIL(error, STATUS_BAD_INPUT, "give the tensors names of at most 4096 bytes",
                    "%s: the name that starts '%.200s' is too long, or holds a zero byte",
                    catalog->path, member->name);
    uint64_t *const values[] = {&member->original_bytes, &member->stored_bytes, &member->offset};
    if (!widen_fields(extra, fields.extra_bytes, values))
        return fail_directory(catalog, error);
    return find_data(catalog, directory, member, error);
}
