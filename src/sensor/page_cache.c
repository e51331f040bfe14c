#include "sensor/page_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

const char *cache_state_name(enum cache_state state)
{
    return state == CACHE_WARM ? "warm" : state == CACHE_EVICTED ? "evicted" : NULL;
}

static bool warm(int fd, struct file_span span)
{
    /* Read-ahead would warm what lies beyond the span. */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    for (uint64_t done = 0; done < span.size;) {
        char chunk[256 * KIB];
        const ssize_t size = TEMP_FAILURE_RETRY(
            pread(fd, chunk, MIN(sizeof chunk, span.size - done), (off_t)(span.offset + done)));
        if (size <= 0)
            return size == 0;
        done += (uint64_t)size;
    }
    return true;
}

/* Dirty pages can't be dropped. The kernel keeps a page that the span covers only in part. */
static void evict(int fd, struct file_span span)
{
    fdatasync(fd);
    posix_fadvise(fd, (off_t)span.offset, (off_t)span.size, POSIX_FADV_DONTNEED);
}

static double resident_share_of(int fd, struct file_span span)
{
    const uint64_t page_bytes = (uint64_t)getpagesize(), end = span.offset + span.size;
    uint64_t resident_bytes = 0;
    unsigned char pages[16 * KIB];
    for (uint64_t start = span.offset - span.offset % page_bytes; start < end;) {
        const size_t length = MIN(end - start, sizeof pages * page_bytes);
        void *map = mmap(NULL, length, PROT_NONE, MAP_SHARED, fd, (off_t)start);
        if (map == MAP_FAILED)
            return RESIDENT_UNKNOWN;
        const bool known = mincore(map, length, pages) == 0;
        munmap(map, length);
        if (!known)
            return RESIDENT_UNKNOWN;
        for (size_t page = 0; page * page_bytes < length; page++, start += page_bytes) {
            if (pages[page] & 1)
                resident_bytes += MIN(start + page_bytes, end) - MAX(start, span.offset);
        }
    }
    return (double)resident_bytes / (double)span.size;
}

enum status page_cache_set(struct file_span span, enum cache_state state, double *resident_share,
                           struct error *error)
{
    int fd;
    struct stat file = {0};
    if (file_open_regular(AT_FDCWD, span.path, 0, &fd, error))
        return error_status(error);
    fstat(fd, &file);
    span.size = span.size ? span.size : (uint64_t)file.st_size;
    enum status status = STATUS_OK;
    if (!span.size)
        status = FAIL(error, STATUS_BAD_INPUT, "name a file with data in it",
                      "%s is empty, so it can't be warm or evicted", span.path);
    else if (state == CACHE_WARM && !warm(fd, span))
        status = FAIL_ERRNO(error, "can't read %s", span.path);
    else if (state == CACHE_EVICTED)
        evict(fd, span);
    const bool is_told =
        file.st_uid == geteuid() || faccessat(AT_FDCWD, span.path, W_OK, AT_EACCESS) == 0;
    *resident_share = !status && is_told ? resident_share_of(fd, span) : RESIDENT_UNKNOWN;
    close(fd);
    return status;
}
