#include "tensor/mapping.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

struct guard {
    const struct mapping *mappings;
    size_t count;
    const struct mapping *volatile lost;
    sigjmp_buf escape;
};

static bool is_allowed;
static _Thread_local struct guard *volatile current_guard;

static void on_bus_error(int number, siginfo_t *information, void *context)
{
    (void)context;
    struct guard *guard = current_guard;
    const bool is_fault = information->si_code > 0;
    for (size_t i = 0; is_fault && guard && i < guard->count; i++) {
        const struct mapping *mapping = &guard->mappings[i];
        if ((uintptr_t)information->si_addr - (uintptr_t)mapping->start < mapping->size) {
            guard->lost = mapping;
            siglongjmp(guard->escape, 1);
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

void mapping_allow(void)
{
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    is_allowed = sigaction(SIGBUS, &action, NULL) == 0;
}

bool mapping_is_allowed(void)
{
    return is_allowed;
}

const uint8_t *mapping_show(struct mapping *mapping, int fd, uint64_t offset, size_t size)
{
    mapping_close(mapping);
    if (!is_allowed)
        return NULL;
    const size_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    void *start = mmap(NULL, lead + size, PROT_READ, MAP_SHARED, fd, (off_t)(offset - lead));
    if (start == MAP_FAILED)
        return NULL;
    *mapping = (struct mapping){start, lead + size};
    return mapping->start + lead;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->start)
        munmap(mapping->start, mapping->size);
    *mapping = (struct mapping){0};
}

const struct mapping *mapping_guard(const struct mapping *mappings, size_t count,
                                    void (*run)(void *), void *argument)
{
    if (!is_allowed) {
        run(argument);
        return NULL;
    }
    /* A fault whose signal is blocked, as it is in our threads, ends the process at once. */
    sigset_t bus_error, before;
    sigemptyset(&bus_error);
    sigaddset(&bus_error, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus_error, &before);
    struct guard guard = {.mappings = mappings, .count = count};
    current_guard = &guard;
    if (sigsetjmp(guard.escape, false) == 0)
        run(argument);
    current_guard = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return guard.lost;
}
