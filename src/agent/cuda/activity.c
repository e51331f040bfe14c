/*
 * Each CUPTI release names its record structures anew, but from CUDA 12.0 to 13.5 they only grew
 * at the end. Only their first fields are read, so one build works with any of those.
 */
#include "agent/cuda/activity.h"

#include <stdlib.h>

#include "agent/channel.h"
#include "agent/cuda/hooks.h"
#include "agent/guest.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"

#define FLUSH_INTERVAL_NS (200 * MILLISECOND)

/*
 * CUPTI keeps a buffer until all its records are complete, which on a busy device is when it is
 * full. Buffers are sized to fill in about a flush interval, so that a kill loses little.
 */
#define SMALLEST_BUFFER_BYTES (16 * KIB)
#define LARGEST_BUFFER_BYTES (4 * MIB)

/* Recent calls by the low bits of their correlation id; each entry is the high bits and a scope. */
enum { CORRELATION_BITS = 20, CORRELATION_MASK = (1 << CORRELATION_BITS) - 1 };

static const CUpti_ActivityKind kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool recording;
static _Atomic uint32_t *scopes_by_call;
static _Atomic int64_t clock_offset_ns;

static void forget_recording(void)
{
    pthread_mutex_init(&lock, NULL);
    recording = false;
}
ON_FORK(forget_recording)

static uint32_t tag_of(uint32_t correlation)
{
    return (correlation >> CORRELATION_BITS) + 1;
}

void activity_note_scope(uint32_t correlation, scope_id scope)
{
    if (scopes_by_call)
        atomic_store_explicit(&scopes_by_call[correlation & CORRELATION_MASK],
                              tag_of(correlation) << 16 | scope, memory_order_relaxed);
}

static scope_id scope_of(uint32_t correlation)
{
    const uint32_t entry = scopes_by_call[correlation & CORRELATION_MASK];
    return entry >> 16 == tag_of(correlation) ? (scope_id)entry : SCOPE_UNKNOWN;
}

/* CUPTI's is the calendar clock: a constant away from ours, until someone sets the time. */
static void calibrate(void)
{
    uint64_t theirs_ns;
    const int64_t before_ns = clock_now_ns();
    if (cupti.timestamp(&theirs_ns) != CUPTI_SUCCESS)
        return;
    const int64_t after_ns = clock_now_ns();
    const int64_t offset_ns = before_ns + (after_ns - before_ns) / 2 - (int64_t)theirs_ns;
    if (llabs(offset_ns - clock_offset_ns) > after_ns - before_ns + 20 * MICROSECOND)
        clock_offset_ns = offset_ns;
}

/* Every record that we read names these fields alike. */
#define TRANSLATE(record, activity_kind)                           \
    ((struct event_activity){                                      \
        EVENT_HEADER(EVENT_ACTIVITY, struct event_activity),       \
        .start_ns = (int64_t)(record)->start,                      \
        .duration_ns = (int64_t)((record)->end - (record)->start), \
        .stream = (record)->streamId,                              \
        .scope = scope_of((record)->correlationId),                \
        .kind = (activity_kind),                                   \
        .device = contexts_device_index((record)->deviceId),       \
        .from_graph = (record)->graphId != 0,                      \
    })

static bool translate(const CUpti_Activity *record, struct event_activity *out)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        *out = TRANSLATE((const CUpti_ActivityKernel9 *)record, ACTIVITY_KERNEL);
        out->kernel = tally_kernel(((const CUpti_ActivityKernel9 *)record)->name);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *out = TRANSLATE((const CUpti_ActivityMemcpy5 *)record, ACTIVITY_COPY);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *out = TRANSLATE((const CUpti_ActivityMemcpyPtoP4 *)record, ACTIVITY_COPY);
        return true;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *out = TRANSLATE((const CUpti_ActivityMemset4 *)record, ACTIVITY_FILL);
        return true;
    default:
        return false;
    }
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    KEEP_ERRNO;
    static _Atomic size_t last_size = SMALLEST_BUFFER_BYTES;
    static _Atomic int64_t last_ns;
    const int64_t now_ns = clock_now_ns(), lasted_ns = now_ns - atomic_exchange(&last_ns, now_ns);
    *size = last_size;
    if (lasted_ns < FLUSH_INTERVAL_NS / 4)
        *size = MIN(*size * 2, LARGEST_BUFFER_BYTES);
    else if (lasted_ns > FLUSH_INTERVAL_NS * 2)
        *size = MAX(*size / 4, SMALLEST_BUFFER_BYTES);
    last_size = *size;
    *buffer = malloc(*size);
    *record_limit = 0;
    if (!*buffer)
        *size = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, UNUSED size_t size,
                        size_t filled)
{
    KEEP_ERRNO;
    struct event_activity batch[128];
    size_t count = 0, lost = 0;
    cupti.dropped_records(context, stream, &lost);
    calibrate();
    for (CUpti_Activity *record = NULL;
         filled && cupti.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
        struct event_activity *activity = &batch[count];
        if (!translate(record, activity))
            continue;
        if (!activity->start_ns || activity->duration_ns < 0) { /* it hadn't finished */
            lost++;
            continue;
        }
        activity->start_ns += clock_offset_ns;
        if (++count == LENGTH(batch)) {
            channel_send(batch, sizeof batch);
            count = 0;
        }
    }
    channel_send(batch, count * sizeof *batch);
    channel_lost_activities(lost);
    free(buffer);
}

static void *flush_regularly(UNUSED void *unused)
{
    clock_sleep_ns(FLUSH_INTERVAL_NS);
    cuda_adopt_thread();
    for (;; clock_sleep_ns(FLUSH_INTERVAL_NS)) {
        pthread_mutex_lock(&lock);
        if (recording)
            cupti.flush(0);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void flush_for_good(void)
{
    pthread_mutex_lock(&lock);
    if (recording)
        cupti.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    recording = false;
    pthread_mutex_unlock(&lock);
}

static CUptiResult prepare(void)
{
    if (scopes_by_call)
        return CUPTI_SUCCESS;
    pthread_t thread;
    scopes_by_call = calloc(CORRELATION_MASK + 1, sizeof *scopes_by_call);
    if (!scopes_by_call || !thread_start(&thread, "assay-flush", flush_regularly, NULL))
        return CUPTI_ERROR_OUT_OF_MEMORY;
    atexit(flush_for_good);
    return cupti.register_buffers(lend_buffer, take_buffer);
}

void activity_start(void)
{
    pthread_mutex_lock(&lock);
    CUptiResult result = prepare();
    for (size_t i = 0; result == CUPTI_SUCCESS && i < LENGTH(kinds); i++)
        result = cupti.activity_enable(kinds[i]);
    recording = true;
    pthread_mutex_unlock(&lock);
    if (result != CUPTI_SUCCESS)
        channel_notice(NOTICE_NO_KERNELS, "CUPTI won't record kernels (%s); see `assay doctor`",
                       cupti_result_text(&cupti, result));
}

void activity_stop(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; recording && i < LENGTH(kinds); i++)
        cupti.activity_disable(kinds[i]);
    pthread_mutex_unlock(&lock);
    flush_for_good();
}
