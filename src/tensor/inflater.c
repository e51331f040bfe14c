#include "tensor/inflater.h"

#include <zlib.h>

#include "base/macros.h"

struct inflater {
    const struct catalog *catalog;
    const struct tensor *tensor;
    z_stream stream;
    uint64_t consumed_bytes;
    uLong checksum;
    bool has_ended;
    uint8_t input[32 * KIB];
};

enum status inflater_open(const struct catalog *catalog, const struct tensor *tensor,
                          struct inflater **inflater, struct error *error)
{
    *inflater = calloc(1, sizeof **inflater);
    if (!*inflater)
        return FAIL_NO_MEMORY(error);
    (*inflater)->catalog = catalog;
    (*inflater)->tensor = tensor;
    /* A negative window means a bare stream, as zip files have. */
    if (inflateInit2(&(*inflater)->stream, -MAX_WBITS) == Z_OK)
        return STATUS_OK;
    free(*inflater);
    *inflater = NULL;
    return FAIL_NO_MEMORY(error);
}

static enum status fail_damaged(const struct inflater *inflater, const char *fault,
                                struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                "%s: the compressed data of tensor '%.200s' %s", inflater->catalog->path,
                inflater->tensor->name, fault);
}

/* Stops when the room is full or the stream ends. */
static enum status inflate_into(struct inflater *inflater, void *bytes, size_t size,
                                struct error *error)
{
    const struct tensor *tensor = inflater->tensor;
    z_stream *stream = &inflater->stream;
    stream->next_out = bytes;
    stream->avail_out = (uInt)size;
    while (stream->avail_out && !inflater->has_ended) {
        if (!stream->avail_in) {
            stream->next_in = inflater->input;
            stream->avail_in = (uInt)MIN(sizeof inflater->input,
                                         tensor->deflated_bytes - inflater->consumed_bytes);
            if (catalog_read(inflater->catalog, tensor->offset + inflater->consumed_bytes,
                             inflater->input, stream->avail_in, error))
                return error_status(error);
            inflater->consumed_bytes += stream->avail_in;
        }
        const int result = inflate(stream, Z_NO_FLUSH);
        inflater->has_ended = result == Z_STREAM_END;
        if (result == Z_MEM_ERROR)
            return FAIL_NO_MEMORY(error);
        if (result != Z_OK && result != Z_STREAM_END)
            return fail_damaged(inflater, result == Z_BUF_ERROR ? "is truncated" : "is corrupt",
                                error);
    }
    return STATUS_OK;
}

enum status inflater_read(struct inflater *inflater, void *bytes, size_t size, struct error *error)
{
    if (inflate_into(inflater, bytes, size, error))
        return error_status(error);
    if (inflater->stream.avail_out)
        return fail_damaged(inflater, "is truncated", error);
    inflater->checksum = crc32(inflater->checksum, bytes, (uInt)size);
    return STATUS_OK;
}

enum status inflater_finish(struct inflater *inflater, struct error *error)
{
    uint8_t excess;
    if (inflate_into(inflater, &excess, sizeof excess, error))
        return error_status(error);
    if (!inflater->stream.avail_out)
        return fail_damaged(inflater, "is longer than the archive says", error);
    if (inflater->checksum != inflater->tensor->checksum)
        return fail_damaged(inflater, "fails its checksum", error);
    return STATUS_OK;
}

void inflater_close(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    free(inflater);
}
