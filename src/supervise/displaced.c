#include "supervise/displaced.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static char *name_beside(const char *place)
{
    return string_printf("%s.assay-aside-%d", place, getpid());
}

static void forget(struct displaced *file)
{
    if (file->place)
        close_fd(&file->fd);
    free(file->place);
    free(file->kept);
    *file = (struct displaced){0};
}

/* Takes `name`, which may be NULL. */
static bool rename_to(struct displaced *file, char *name)
{
    if (!name || access(name, F_OK) == 0 || rename(file->place, name) != 0) {
        free(name);
        return false;
    }
    file->kept = name;
    return true;
}

struct displaced displace(const char *path, const char *kept)
{
    struct displaced file = {.place = is_regular_file(path) ? realpath(path, NULL) : NULL};
    if (!file.place)
        return file;
    file.fd = open(file.place, O_RDONLY | O_CLOEXEC);
    if (!rename_to(&file, strdup(kept)) && !rename_to(&file, name_beside(file.place)))
        forget(&file);
    return file;
}

bool displaced_is_replaced(const struct displaced *file)
{
    struct stat unused;
    return lstat(file->place, &unused) == 0;
}

/* With its owner, permissions and times, as far as this user may give them. */
static enum status copy_to(const struct displaced *file, const char *to, struct error *error)
{
    struct stat original;
    if (fstat(file->fd, &original) != 0 || !file_copy_from(file->fd, to, S_IRUSR | S_IWUSR))
        return FAIL_ERRNO(error, "can't save the earlier %s as %s", file->place, to);
    const bool has_group = chown(to, original.st_uid, original.st_gid) == 0 ||
                           chown(to, (uid_t)-1, original.st_gid) == 0;
    chmod(to, original.st_mode & (has_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
    utimensat(AT_FDCWD, to, (struct timespec[]){original.st_atim, original.st_mtim}, 0);
    return STATUS_OK;
}

enum status displaced_keep_as(struct displaced *file, const char *kept, struct error *error)
{
    if (strcmp(file->kept, kept) == 0)
        return STATUS_OK;
    char *name = strdup(kept);
    if (name ? copy_to(file, name, error) : FAIL_NO_MEMORY(error)) {
        snprintf(error->remedy, sizeof error->remedy, "take it from %s", file->kept);
        free(name);
        return error_status(error);
    }
    unlink(file->kept);
    free(file->kept);
    file->kept = name;
    return STATUS_OK;
}

static void restore_folder(const struct displaced *file)
{
    char *folder = path_beside(file->place, "", 0);
    if (folder)
        make_directories(folder);
    free(folder);
}

enum status displaced_put_back(struct displaced *file, struct error *error)
{
    enum status status = STATUS_OK;
    restore_folder(file);
    if (!is_regular_file(file->kept))
        status = copy_to(file, file->place, error);
    else if (rename(file->kept, file->place) != 0)
        status = FAIL_ERRNO(error, "can't put %s back as %s", file->kept, file->place);
    forget(file);
    return status;
}

void displaced_drop(struct displaced *file)
{
    close_fd(&file->fd);
    unlink(file->kept);
    forget(file);
}

static enum status rescue(const struct displaced *file, struct error *error)
{
    char *name = name_beside(file->place);
    if (!name)
        return FAIL_NO_MEMORY(error);
    restore_folder(file);
    if (!copy_to(file, name, error))
        error_set(error, STATUS_BAD_INPUT, "give -o a folder that no run or --prepare cleans",
                  "the record was removed, so the earlier %s is now %s", file->place, name);
    free(name);
    return error_status(error);
}

enum status displaced_leave(struct displaced *file, struct error *error)
{
    const enum status status =
        !file->place || is_regular_file(file->kept) ? STATUS_OK : rescue(file, error);
    forget(file);
    return status;
}
