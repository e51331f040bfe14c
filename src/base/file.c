#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

bool write_all(int fd, const void *bytes, size_t size)
{
    for (const char *next = bytes; size;) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));
        if (written < 0)
            return false;
        next += written;
        size -= (size_t)written;
    }
    return true;
}

static bool read_to_end(int fd, struct text *text, size_t limit)
{
    for (;;) {
        char chunk[16 * KIB];
        const ssize_t size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (size <= 0)
            return size == 0;
        text_append(text, chunk, (size_t)size);
        if (text->failed || text->length > limit) {
            errno = text->failed ? ENOMEM : EFBIG;
            return false;
        }
    }
}

bool read_all(int fd, struct text *text, size_t limit)
{
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size - lseek(fd, 0, SEEK_CUR) > (off_t)MIN(limit, INT64_MAX)) {
        errno = EFBIG;
        return false;
    }
    return read_to_end(fd, text, limit);
}

enum status file_refuse_link(int directory_fd, const char *path, struct error *error)
{
    char first;
    if (readlinkat(directory_fd, path, &first, 1) < 0)
        return STATUS_OK;
    return FAIL(error, STATUS_BAD_INPUT, "put a copy of what it stands for in its place",
                "%s is a symbolic link, and Assay follows none in a record", path);
}

enum status file_open_regular(int directory_fd, const char *path, int flags, int *fd,
                              struct error *error)
{
    struct stat status;
    *fd = -1;
    if ((flags & O_NOFOLLOW) && file_refuse_link(directory_fd, path, error))
        return error_status(error);
    /* Before opening it too, because a device may act on being opened. */
    if (fstatat(directory_fd, path, &status, 0) != 0 || S_ISREG(status.st_mode)) {
        *fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
        if (*fd < 0)
            return FAIL_ERRNO(error, "can't open %s", path);
        if (fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
            return STATUS_OK;
        close_fd(fd);
    }
    return FAIL(error, STATUS_BAD_INPUT, "name a file, not a directory, pipe or device",
                "%s is not a regular file", path);
}

PRINTF_LIKE(1, 0) static int open_formatted(const char *format, va_list arguments)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, format, arguments);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool file_peek(char *buffer, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int fd = open_formatted(path_format, arguments);
    va_end(arguments);
    const ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
    close_fd(&fd);
    buffer[MAX(length, 0)] = '\0';
    return length > 0;
}

bool file_slurp(struct text *text, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    int fd = open_formatted(path_format, arguments);
    va_end(arguments);
    const bool whole = fd >= 0 && read_to_end(fd, text, 64 * MIB);
    close_fd(&fd);
    return whole;
}

bool file_copy_from(int fd, const char *to, mode_t mode)
{
    off_t offset = 0;
    const int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (out < 0)
        return false;
    ssize_t sent;
    while ((sent = TEMP_FAILURE_RETRY(sendfile(out, fd, &offset, 1024 * MIB))) > 0)
        continue;
    if (close(out) == 0 && sent == 0)
        return true;
    const int failure = errno;
    unlink(to);
    errno = failure;
    return false;
}

bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool make_directories(const char *path)
{
    const char *slash = *path ? strchr(path + 1, '/') : NULL;
    for (; slash && slash[strspn(slash, "/")]; slash = strchr(slash + 1, '/')) {
        char *parent = strndup(path, (size_t)(slash - path));
        if (parent)
            mkdir(parent, 0777); /* a failure shows when the last directory is made */
        free(parent);
    }
    return mkdir(path, 0777) == 0;
}

char *path_beside(const char *file, const char *name, size_t length)
{
    const int folder = *name == '/' ? 0 : (int)(base_name(file) - file);
    return string_printf("%.*s%.*s", folder, file, (int)length, name);
}

char *find_executable(const char *name, const char *search_path)
{
    if (strchr(name, '/'))
        return is_regular_file(name) ? strdup(name) : NULL;
    const char *directory = search_path ? search_path : "/bin:/usr/bin";
    for (;;) {
        const int length = (int)strcspn(directory, ":");
        char *path = string_printf("%.*s%s%s", length, directory, length ? "/" : "./", name);
        if (path && is_regular_file(path) && access(path, X_OK) == 0)
            return path;
        free(path);
        if (!directory[length])
            return NULL;
        directory += length + 1;
    }
}

void occupy_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
    }
}

void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
