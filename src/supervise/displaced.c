#include "supervise/displaced.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"

enum { MOST_STEPS = 64 };

/* What realpath will give once the file and its folders have been made. */
static char *resolve(const char *path, unsigned steps_left)
{
    char *real = realpath(path, NULL), target[PATH_MAX];
    if (real || !steps_left)
        return real ? real : strdup(path);
    const ssize_t length = readlink(path, target, sizeof target);
    char *next = length > 0 ? path_beside(path, target, (size_t)length) : strdup(path);
    char *found = next ? resolve(length > 0 ? next : dirname(next), steps_left - 1) : NULL;
    free(next);
    if (!found || length > 0 || strcmp(base_name(path), ".") == 0)
        return found;
    real = string_printf("%s%s%s", found, ends_with(found, "/") ? "" : "/", base_name(path));
    free(found);
    return real;
}

/* As `mv` would between filesystems. Only root can keep another user as the owner. */
static enum status copy_whole(int from, const char *to, struct error *error)
{
    struct stat original;
    if (fstat(from, &original) != 0 || !file_copy_from(from, to, S_IRUSR | S_IWUSR))
        return FAIL_ERRNO(error, "can't move a checked file to %s", to);
    /* Another group mustn't gain the rights of the file's own. */
    const bool has_owners = chown(to, original.st_uid, original.st_gid) == 0;
    chmod(to, original.st_mode & (has_owners ? ACCESSPERMS : S_IRWXU | S_IRWXO));
    utimensat(AT_FDCWD, to, (struct timespec[]){original.st_atim, original.st_mtim}, 0);
    return STATUS_OK;
}

static enum status move(const char *from, const char *to, struct error *error)
{
    int fd;
    if (rename(from, to) == 0)
        return STATUS_OK;
    if (file_open_regular(AT_FDCWD, from, 0, &fd, error))
        return error_status(error);
    const enum status status = copy_whole(fd, to, error);
    close(fd);
    if (!status)
        unlink(from);
    return status;
}

enum status displace(const char *path, const char *kept, struct displaced *file,
                     struct error *error)
{
    *file = (struct displaced){resolve(path, MOST_STEPS), .fd = -1};
    if (!file->place || !kept)
        return FAIL_NO_MEMORY(error);
    if (!is_regular_file(file->place))
        return STATUS_OK;
    char *name = strdup(kept);
    if (!name)
        return FAIL_NO_MEMORY(error);
    if (move(file->place, name, error)) {
        free(name);
        return error_status(error);
    }
    file->kept = name;
    file->fd = open(kept, O_RDONLY | O_CLOEXEC);
    return STATUS_OK;
}

static enum status put_back(const struct displaced *file, struct error *error)
{
    char *folder = path_beside(file->place, "", 0);
    if (folder)
        make_directories(folder);
    free(folder);
    unlink(file->place);
    if (!is_regular_file(file->kept))
        return copy_whole(file->fd, file->place, error);
    const enum status status = move(file->kept, file->place, error);
    if (status)
        snprintf(error->remedy, sizeof error->remedy, "take it from %s", file->kept);
    return status;
}

enum status displaced_settle(struct displaced *file, bool is_replaced, struct error *error)
{
    const bool stays = !file->kept || (is_replaced && is_regular_file(file->kept));
    const enum status status = stays ? STATUS_OK : put_back(file, error);
    if (file->kept)
        close_fd(&file->fd);
    free(file->kept);
    free(file->place);
    return status;
}
