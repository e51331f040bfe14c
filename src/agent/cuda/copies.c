/* Calls that copy: how many bytes, which way, and whether the host waits for them. */
#include "agent/channel.h"
#include "agent/cuda/hooks.h"
#include "base/macros.h"

/* The driver stages a smaller upload from pageable memory and returns without waiting. */
#define STAGED_UPLOAD_BYTES (64 * KIB)

enum side { SIDE_DEVICE, SIDE_PINNED, SIDE_PAGEABLE };

static enum side side_of(CUdeviceptr address)
{
    /* Unlike its singular form, this call doesn't fail on memory that the driver doesn't know. */
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void *answer = &type;
    cuda.pointer_attributes(1, &attribute, &answer, address);
    return type == 0 ? SIDE_PAGEABLE : type == CU_MEMORYTYPE_HOST ? SIDE_PINNED : SIDE_DEVICE;
}

static enum side side_of_operand(CUmemorytype type, const void *host, CUdeviceptr device)
{
    if (type == CU_MEMORYTYPE_HOST)
        return side_of((uintptr_t)host) == SIDE_PAGEABLE ? SIDE_PAGEABLE : SIDE_PINNED;
    return type == CU_MEMORYTYPE_UNIFIED ? side_of(device) : SIDE_DEVICE;
}

/* Follows "API synchronization behavior" in the CUDA driver's reference. */
static void add_copy(struct submission *out, enum side from, enum side to, uint64_t bytes)
{
    if (!bytes || (from != SIDE_DEVICE && to != SIDE_DEVICE))
        return;
    const enum tally direction = from != SIDE_DEVICE ? TALLY_BYTES_TO_DEVICE
                                 : to != SIDE_DEVICE ? TALLY_BYTES_TO_HOST
                                                     : TALLY_BYTES_ON_DEVICE;
    work_add_copy(&out->work, direction, bytes);
    const bool pageable =
        to == SIDE_PAGEABLE || (from == SIDE_PAGEABLE && bytes > STAGED_UPLOAD_BYTES);
    if (direction != TALLY_BYTES_ON_DEVICE && (!out->asynchronous || pageable)) {
        out->wait = TALLY_COPY_WAIT_NS;
        out->work.amounts[TALLY_BLOCKING_BYTES] += bytes;
    }
}

static enum side side_at(const void *parameters, int offset)
{
    return offset == NOWHERE ? SIDE_DEVICE : side_of(PARAMETER(CUdeviceptr, parameters, offset));
}

static void linear(const struct hook *hook, const void *parameters, struct submission *out)
{
    add_copy(out, side_at(parameters, hook->from_at), side_at(parameters, hook->to_at),
             PARAMETER(size_t, parameters, hook->bytes_at));
}

/* The three kinds of pitched copy name their fields alike. */
#define ADD_PITCHED(out, copy, depth)                                                         \
    add_copy(out, side_of_operand((copy)->srcMemoryType, (copy)->srcHost, (copy)->srcDevice), \
             side_of_operand((copy)->dstMemoryType, (copy)->dstHost, (copy)->dstDevice),      \
             (copy)->WidthInBytes *(copy)->Height *(depth))

static void plane(UNUSED const struct hook *hook, const void *parameters, struct submission *out)
{
    const CUDA_MEMCPY2D *copy = PARAMETER(CUDA_MEMCPY2D *, parameters, 0);
    if (copy)
        ADD_PITCHED(out, copy, 1);
}

static void box(UNUSED const struct hook *hook, const void *parameters, struct submission *out)
{
    const CUDA_MEMCPY3D *copy = PARAMETER(CUDA_MEMCPY3D *, parameters, 0);
    if (copy)
        ADD_PITCHED(out, copy, copy->Depth);
}

static void peer_box(UNUSED const struct hook *hook, const void *parameters, struct submission *out)
{
    const CUDA_MEMCPY3D_PEER *copy = PARAMETER(CUDA_MEMCPY3D_PEER *, parameters, 0);
    if (copy)
        ADD_PITCHED(out, copy, copy->Depth);
}

void copies_describe_node(const CUDA_MEMCPY3D *copy, struct work *work)
{
    struct submission node = {.work = *work, .asynchronous = true};
    box(NULL, &copy, &node);
    *work = node.work;
    work->amounts[TALLY_BLOCKING_BYTES] = 0;
}

/* Batches came with CUDA 12.8, so their parameters are declared here. All are one word wide. */
#define WORD(index) ((int)((index) * sizeof(void *)))

static void batch(UNUSED const struct hook *hook, const void *parameters, struct submission *out)
{
    const struct {
        const CUdeviceptr *to, *from;
        const size_t *sizes;
        size_t count;
    } *copies = parameters;
    for (size_t i = 0; copies->to && copies->from && copies->sizes && i < copies->count; i++)
        add_copy(out, side_of(copies->from[i]), side_of(copies->to[i]), copies->sizes[i]);
}

static void box_batch(UNUSED const struct hook *hook, UNUSED const void *parameters,
                      UNUSED struct submission *out)
{
    CHANNEL_NOTICE_ONCE(NOTICE_REMARK,
                        "The copies made by cuMemcpy3DBatchAsync are not in the totals.");
}

#define AT(call, field) offsetof(call##_params, field)
#define COPY(call, stream, from, to)                                                               \
    {                                                                                              \
        .name = #call, .describe = linear, .stream_at = (stream), .bytes_at = AT(call, ByteCount), \
        .from_at = (from), .to_at = (to)                                                           \
    }
#define UPLOAD(call, stream) COPY(call, stream, AT(call, srcHost), NOWHERE)
#define DOWNLOAD(call, stream) COPY(call, stream, NOWHERE, AT(call, dstHost))
#define ON_DEVICE(call, stream) COPY(call, stream, NOWHERE, NOWHERE)
#define ANY_WAY(call, stream) COPY(call, stream, AT(call, src), AT(call, dst))
#define SYNCHRONOUS(kind, call) kind(call, NOWHERE)
#define ASYNCHRONOUS(kind, call) kind(call, AT(call, hStream))

const struct hook copy_hooks[] = {
    SYNCHRONOUS(ANY_WAY, cuMemcpy),
    SYNCHRONOUS(UPLOAD, cuMemcpyHtoD_v2),
    SYNCHRONOUS(UPLOAD, cuMemcpyHtoA_v2),
    SYNCHRONOUS(DOWNLOAD, cuMemcpyDtoH_v2),
    SYNCHRONOUS(DOWNLOAD, cuMemcpyAtoH_v2),
    SYNCHRONOUS(ON_DEVICE, cuMemcpyDtoD_v2),
    SYNCHRONOUS(ON_DEVICE, cuMemcpyDtoA_v2),
    SYNCHRONOUS(ON_DEVICE, cuMemcpyAtoD_v2),
    SYNCHRONOUS(ON_DEVICE, cuMemcpyAtoA_v2),
    SYNCHRONOUS(ON_DEVICE, cuMemcpyPeer),
    ASYNCHRONOUS(ANY_WAY, cuMemcpyAsync),
    ASYNCHRONOUS(UPLOAD, cuMemcpyHtoDAsync_v2),
    ASYNCHRONOUS(UPLOAD, cuMemcpyHtoAAsync_v2),
    ASYNCHRONOUS(DOWNLOAD, cuMemcpyDtoHAsync_v2),
    ASYNCHRONOUS(DOWNLOAD, cuMemcpyAtoHAsync_v2),
    ASYNCHRONOUS(ON_DEVICE, cuMemcpyDtoDAsync_v2),
    ASYNCHRONOUS(ON_DEVICE, cuMemcpyPeerAsync),
    {.name = "cuMemcpy2D_v2", .describe = plane, .stream_at = NOWHERE},
    {.name = "cuMemcpy2DUnaligned_v2", .describe = plane, .stream_at = NOWHERE},
    {.name = "cuMemcpy2DAsync_v2", .describe = plane, .stream_at = WORD(1)},
    {.name = "cuMemcpy3D_v2", .describe = box, .stream_at = NOWHERE},
    {.name = "cuMemcpy3DAsync_v2", .describe = box, .stream_at = WORD(1)},
    {.name = "cuMemcpy3DPeer", .describe = peer_box, .stream_at = NOWHERE},
    {.name = "cuMemcpy3DPeerAsync", .describe = peer_box, .stream_at = WORD(1)},
    {.name = "cuMemcpyBatchAsync", .describe = batch, .stream_at = WORD(8)},
    {.name = "cuMemcpyBatchAsync_v2", .describe = batch, .stream_at = WORD(7)},
    {.name = "cuMemcpy3DBatchAsync", .describe = box_batch, .stream_at = WORD(4)},
    {.name = "cuMemcpy3DBatchAsync_v2", .describe = box_batch, .stream_at = WORD(3)},
    {0},
};
