/* The safetensors format: a length, a JSON header, and data that the tensors cover exactly. */
#include <inttypes.h>
#include <string.h>

#include "base/macros.h"
#include "tensor/formats.h"
#include "tensor/scanner.h"

#define MAX_METADATA_BYTES (4 * MIB)
#define METADATA_ENTRY_BYTES 160 /* what jansson needs beside the two strings */

enum field { FIELD_DTYPE, FIELD_SHAPE, FIELD_OFFSETS, FIELD_COUNT };
static const char *const field_names[] = {"dtype", "shape", "data_offsets"};

struct header {
    struct catalog *catalog;
    struct scanner scanner;
    uint64_t data_offset;
    struct text name, key, value;
    bool has_metadata;
};

/* A tensor as the header gives it. */
struct entry {
    bool has[FIELD_COUNT];
    uint64_t shape[TENSOR_MAX_RANK], offsets[2];
    size_t rank;
};

static bool is_word(const struct text *text, const char *word)
{
    return text->length == strlen(word) && strcmp(text_string(text), word) == 0;
}

static void read_metadata(struct header *header)
{
    struct scanner *scanner = &header->scanner;
    struct catalog *catalog = header->catalog;
    if (header->has_metadata)
        scanner_fail(scanner, "no duplicate of __metadata__");
    header->has_metadata = true;
    if (scanner_peek(scanner) == 'n') {
        scanner_skip_value(scanner);
        return;
    }
    for (size_t count = 0, held_bytes = 0; scanner_next_item(scanner, "{}", &count);) {
        bool fits = scanner_string(scanner, &header->key, MAX_METADATA_BYTES);
        scanner_expect(scanner, ':');
        fits &= scanner_string(scanner, &header->value, MAX_METADATA_BYTES);
        held_bytes += header->key.length + header->value.length + METADATA_ENTRY_BYTES;
        if (!fits || held_bytes > MAX_METADATA_BYTES) {
            json_decref(catalog->metadata);
            catalog->metadata = NULL;
        }
        if (catalog->metadata)
            json_put(catalog->metadata, text_string(&header->key),
                     json_stringn(text_string(&header->value), header->value.length));
    }
}

/* Keeps the first `room` numbers of a list, and gives how many it has. */
static size_t read_counts(struct scanner *scanner, uint64_t *counts, size_t room)
{
    size_t length = 0;
    while (length <= room && scanner_next_item(scanner, "[]", &length)) {
        const uint64_t count = scanner_count(scanner);
        if (length <= room)
            counts[length - 1] = count;
    }
    return length;
}

/* Leaves the dtype's name in the header's `value`. */
static void read_entry(struct header *header, struct entry *entry)
{
    struct scanner *scanner = &header->scanner;
    for (size_t count = 0; scanner_next_item(scanner, "{}", &count);) {
        scanner_string(scanner, &header->key, 32);
        scanner_expect(scanner, ':');
        enum field field = FIELD_DTYPE;
        while (field < FIELD_COUNT && !is_word(&header->key, field_names[field]))
            field++;
        if (field == FIELD_COUNT) {
            scanner_skip_value(scanner);
            continue;
        }
        if (entry->has[field])
            scanner_fail(scanner, "no duplicate field");
        entry->has[field] = true;
        if (field == FIELD_DTYPE)
            scanner_string(scanner, &header->value, 32);
        else if (field == FIELD_SHAPE)
            entry->rank = read_counts(scanner, entry->shape, TENSOR_MAX_RANK);
        else if (read_counts(scanner, entry->offsets, 2) != 2)
            scanner_fail(scanner, "two data_offsets");
        if (entry->rank > TENSOR_MAX_RANK)
            scanner_fail(scanner, "at most 64 dimensions");
    }
    if (!entry->has[FIELD_DTYPE] || !entry->has[FIELD_SHAPE] || !entry->has[FIELD_OFFSETS])
        scanner_fail(scanner, "dtype, shape and data_offsets in the entry that ends");
}

static enum status add_tensor(struct header *header, struct entry *entry, struct error *error)
{
    struct catalog *catalog = header->catalog;
    struct tensor tensor = {.name = text_string(&header->name),
                            .dtype = dtype_named(text_string(&header->value)),
                            .shape = entry->shape,
                            .rank = (unsigned)entry->rank};
    if (!tensor.dtype || !is_word(&header->value, tensor.dtype->name))
        return FAIL(error, STATUS_BAD_INPUT, "convert it to a dtype in docs/tensors.md",
                    "%s: tensor '%.200s' has the unknown dtype '%s'", catalog->path, tensor.name,
                    text_string(&header->value));
    if (catalog_measure(catalog, &tensor, error))
        return error_status(error);
    const uint64_t begin = entry->offsets[0], end = entry->offsets[1];
    const uint64_t data_bytes = catalog->file_bytes - header->data_offset;
    if (end < begin || end - begin != tensor.size_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s: tensor '%.200s' needs %" PRIu64 " bytes, but its offsets are %" PRIu64
                    " and %" PRIu64,
                    catalog->path, tensor.name, tensor.size_bytes, begin, end);
    if (end > data_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: tensor '%.200s' ends %" PRIu64 " bytes after the file does",
                    catalog->path, tensor.name, end - data_bytes);
    tensor.offset = header->data_offset + begin;
    return catalog_add(catalog, &tensor, error);
}

static enum status read_header(struct header *header, struct error *error)
{
    struct scanner *scanner = &header->scanner;
    for (size_t count = 0; scanner_next_item(scanner, "{}", &count);) {
        if (!scanner_string(scanner, &header->name, TENSOR_MAX_NAME_BYTES) ||
            strlen(text_string(&header->name)) != header->name.length)
            scanner_fail(scanner, "a name of at most 4096 bytes, none of them zero,");
        scanner_expect(scanner, ':');
        if (is_word(&header->name, "__metadata__")) {
            read_metadata(header);
            continue;
        }
        struct entry entry = {0};
        read_entry(header, &entry);
        if (!scanner->failed && add_tensor(header, &entry, error))
            return error_status(error);
    }
    if (scanner_peek(scanner) >= 0)
        scanner_fail(scanner, "only spaces after the JSON");
    return scanner->failed ? error_status(error) : STATUS_OK;
}

/* Bytes that belong to no tensor would escape every comparison. */
static enum status check_no_gaps(const struct catalog *catalog, uint64_t data_offset,
                                 struct error *error)
{
    uint64_t covered = data_offset;
    ARRAY_EACH(tensor, catalog->tensors) {
        if (tensor->offset > covered)
            return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                        "%s has a gap of %" PRIu64 " bytes before tensor '%.200s'", catalog->path,
                        tensor->offset - covered, tensor->name);
        covered += tensor->size_bytes;
    }
    if (covered < catalog->file_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s has a gap of %" PRIu64 " bytes after its last tensor", catalog->path,
                    catalog->file_bytes - covered);
    return STATUS_OK;
}

enum status safetensors_list(struct catalog *catalog, struct error *error)
{
    uint64_t length;
    catalog->format = TENSOR_FORMAT_SAFETENSORS;
    if (catalog_read(catalog, 0, &length, sizeof length, error))
        return error_status(error);
    if (length > SAFETENSORS_MAX_HEADER_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s claims a header of %" PRIu64 " bytes; the limit is 100,000,000",
                    catalog->path, length);
    const uint64_t data_offset = sizeof length + length;
    if (data_offset > catalog->file_bytes)
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                    "%s is truncated: it ends inside its header of %" PRIu64 " bytes",
                    catalog->path, length);
    struct header header = {
        .catalog = catalog,
        .scanner = {.catalog = catalog,
                    .offset = sizeof length,
                    .end = data_offset,
                    .error = error},
        .data_offset = data_offset,
    };
    const bool failed = read_header(&header, error) || catalog_sort_by_name(catalog, error) ||
                        catalog_sort_by_offset(catalog, error);
    text_free(&header.name);
    text_free(&header.key);
    text_free(&header.value);
    return failed ? error_status(error) : check_no_gaps(catalog, data_offset, error);
}
