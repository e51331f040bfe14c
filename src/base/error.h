/* How a fallible function reports: it returns a status and fills the caller's error. */
#ifndef ASSAY_BASE_ERROR_H
#define ASSAY_BASE_ERROR_H

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

enum status {
    STATUS_OK,
    STATUS_BAD_INPUT,   /* the user's arguments or files are wrong */
    STATUS_UNAVAILABLE, /* this machine can't do it */
};

struct error {
    enum status status;
    char cause[1024];
    char remedy[256]; /* may be empty */
};

PRINTF_LIKE(4, 5)
void error_set(struct error *error, enum status status, const char *remedy, const char *cause, ...);

/* Fills the error and gives its status. A macro, so that analysers can see that it isn't OK. */
#define FAIL(error, status, remedy, ...) (error_set(error, status, remedy, __VA_ARGS__), (status))
#define FAIL_NO_MEMORY(error) FAIL(error, STATUS_UNAVAILABLE, "free some memory", "out of memory")

/* Like error_set, with errno's text after the cause, and a status and remedy that suit errno. */
PRINTF_LIKE(2, 3) void error_set_errno(struct error *error, const char *cause, ...);

static inline enum status error_status(const struct error *error)
{
    return error->status == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : STATUS_UNAVAILABLE;
}

#define FAIL_ERRNO(error, ...) (error_set_errno(error, __VA_ARGS__), error_status(error))

#endif
