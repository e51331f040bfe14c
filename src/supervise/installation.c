#include "supervise/installation.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum status installation_find(const char *part, char **path, struct error *error)
{
    *path = NULL;
    char *prefix = realpath("/proc/self/exe", NULL);
    if (!prefix)
        return FAIL(error, STATUS_UNAVAILABLE, "mount /proc", "Assay can't find its own files");
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    *path = string_printf("%s/lib/assay/%s", prefix, part);
    free(prefix);
    if (!*path)
        return FAIL_NO_MEMORY(error);
    if (is_regular_file(*path))
        return STATUS_OK;
    error_set(error, STATUS_UNAVAILABLE, "keep Assay's bin/ and lib/ side by side, or reinstall it",
              "%s is missing", *path);
    free(*path);
    *path = NULL;
    return STATUS_UNAVAILABLE;
}
