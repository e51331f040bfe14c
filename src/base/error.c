#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *error, enum status status, const char *remedy, const char *cause, ...)
{
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(error->cause, sizeof error->cause, cause, arguments);
    va_end(arguments);
    snprintf(error->remedy, sizeof error->remedy, "%s", remedy);
    error->status = status;
}

static const struct {
    int code;
    enum status status;
    const char *remedy;
} meanings[] = {
    {ENOENT, STATUS_BAD_INPUT, "check the path"},
    {ENOTDIR, STATUS_BAD_INPUT, "check the path"},
    {ELOOP, STATUS_BAD_INPUT, "check the path for symbolic links"},
    {ENAMETOOLONG, STATUS_BAD_INPUT, "use a shorter path"},
    {EISDIR, STATUS_BAD_INPUT, "name a file"},
    {EACCES, STATUS_BAD_INPUT, "check the permissions"},
    {EPERM, STATUS_BAD_INPUT, "check the permissions"},
    {EROFS, STATUS_BAD_INPUT, "choose a place that can be written"},
    {ENOSPC, STATUS_UNAVAILABLE, "free some space, or choose another disk"},
    {EDQUOT, STATUS_UNAVAILABLE, "free some space, or choose another disk"},
    {EFBIG, STATUS_UNAVAILABLE, "raise the file size limit (ulimit -f)"},
    {EMFILE, STATUS_UNAVAILABLE, "raise the limit on open files (ulimit -n)"},
    {ENOMEM, STATUS_UNAVAILABLE, "free some memory"},
};

void error_set_errno(struct error *error, const char *cause, ...)
{
    const int code = errno;
    char action[sizeof error->cause], buffer[128];
    va_list arguments;
    va_start(arguments, cause);
    vsnprintf(action, sizeof action, cause, arguments);
    va_end(arguments);

    enum status status = STATUS_UNAVAILABLE;
    const char *remedy = "";
    for (size_t i = 0; i < sizeof meanings / sizeof *meanings; i++) {
        if (meanings[i].code == code) {
            status = meanings[i].status;
            remedy = meanings[i].remedy;
        }
    }
    error_set(error, status, remedy, "%s: %s", action, strerror_r(code, buffer, sizeof buffer));
}
