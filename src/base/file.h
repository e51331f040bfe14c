/* Files and paths. */
#ifndef ASSAY_BASE_FILE_H
#define ASSAY_BASE_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

/* Writes every byte. False with errno set otherwise. */
bool write_all(int fd, const void *bytes, size_t size);

/* Appends what is left of `fd`. False with errno set otherwise: EFBIG for more than `limit`. */
bool read_all(int fd, struct text *text, size_t limit);

/* Fails for a symbolic link, by which a stranger's record could lead anywhere. */
enum status file_refuse_link(int directory_fd, const char *path, struct error *error);

/* Opens a regular file to read, and no pipe or device. `flags` may add O_NOFOLLOW. */
enum status file_open_regular(int directory_fd, const char *path, int flags, int *fd,
                              struct error *error);

/* Reads the start of a small file, such as one in /proc, as a string. False if it can't. */
PRINTF_LIKE(3, 4) bool file_peek(char *buffer, size_t size, const char *path_format, ...);

/* Reads a whole file of unknown length, such as /proc/N/maps. False if it can't. */
PRINTF_LIKE(2, 3) bool file_slurp(struct text *text, const char *path_format, ...);

/* Copies all of an open file to a new one. False with errno set otherwise, and no part is left. */
bool file_copy_from(int fd, const char *to, mode_t mode);

bool is_regular_file(const char *path);
bool is_directory(const char *path);

/* Makes a directory and its parents. False with errno set otherwise: EEXIST if it was there. */
bool make_directories(const char *path);

/* A new path for the first `length` bytes of `name`, taken from the folder that `file` is in. */
char *path_beside(const char *file, const char *name, size_t length);

/* The file that execvp would run with this PATH, which the caller frees; NULL if there is none. */
char *find_executable(const char *name, const char *search_path);

/* Keeps other files off a closed standard stream's number. Programs still find it closed. */
void occupy_closed_streams(void);

/* Closes `*fd` if it is open, and marks it closed. */
void close_fd(int *fd);

#endif
