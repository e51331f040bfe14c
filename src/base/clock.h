/* Time. Every timestamp in Assay is CLOCK_MONOTONIC in nanoseconds, which processes share. */
#ifndef ASSAY_BASE_CLOCK_H
#define ASSAY_BASE_CLOCK_H

#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#define MICROSECOND ((int64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec ns_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

static inline double ns_seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

static inline int64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return timespec_ns(now);
}

/* May end early if a signal arrives, so callers check their own condition. */
static inline void clock_sleep_ns(int64_t ns)
{
    const struct timespec time = ns_timespec(ns);
    nanosleep(&time, NULL);
}

static inline int64_t rusage_cpu_ns(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * MICROSECOND;
}

#endif
