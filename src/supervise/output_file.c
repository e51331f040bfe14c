#include "supervise/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "tensor/files.h"

/* Where the record holds what was set aside. Only the user's own file stays there. */
static void name_in_record(const struct output_file *file, char name[PATH_MAX])
{
    snprintf(name, PATH_MAX,
             file->has_run ? "%s/.aside-%zu"
                           : "%s/" RECORD_REFERENCE_PREFIX "%zu" RECORD_DISPLACED_SUFFIX,
             file->record->path, file->number);
}

void output_file_set_aside(struct output_file *file)
{
    char name[PATH_MAX];
    name_in_record(file, name);
    file->aside = displace(file->path, name);
}

enum status output_file_settle(struct output_file *file, struct error *error)
{
    if (file->aside.place && !displaced_is_replaced(&file->aside))
        return displaced_put_back(&file->aside, error);
    enum status status = STATUS_OK;
    if (file->aside.place && file->has_run) {
        displaced_drop(&file->aside);
    } else if (file->aside.place) {
        char name[PATH_MAX];
        name_in_record(file, name);
        file->users = file->aside;
        file->aside = (struct displaced){0};
        status = displaced_keep_as(&file->users, name, error);
    }
    file->has_run = true;
    return status;
}

void output_file_before_run(struct output_file *file)
{
    if (stat(file->path, &file->before) != 0) {
        file->before = (struct stat){0};
        return;
    }
    /* File times move in steps, of up to 2 s. A write within the same step wouldn't show. */
    const struct timespec changed = file->before.st_ctim;
    const int64_t safe_ns = timespec_ns(changed) + (changed.tv_nsec ? 0 : 2 * SECOND);
    for (struct timespec now;; clock_sleep_ns(MILLISECOND)) {
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (timespec_ns(now) > safe_ns || safe_ns - timespec_ns(now) > 3 * SECOND)
            return;
    }
}

static bool was_written(const struct output_file *file)
{
    struct stat now;
    return stat(file->path, &now) == 0 && S_ISREG(now.st_mode) &&
           (now.st_ino != file->before.st_ino ||
            timespec_ns(now.st_mtim) != timespec_ns(file->before.st_mtim));
}

static enum status copy_file(const char *from, const char *to, struct error *error)
{
    int fd;
    if (!to)
        return FAIL_NO_MEMORY(error);
    if (file_open_regular(AT_FDCWD, from, 0, &fd, error))
        return error_status(error);
    const enum status status = file_copy_from(fd, to, 0666)
                                   ? STATUS_OK
                                   : FAIL_ERRNO(error, "can't copy %s to %s", from, to);
    close(fd);
    return status;
}

/* Leaves `how` empty if the two are the same. */
static void compare_bytes(const char *reference, const char *path, struct text *how)
{
    FILE *files[] = {fopen(reference, "rbe"), fopen(path, "rbe")};
    char chunks[2][64 * KIB];
    for (size_t offset = 0, size = 1; size && !how->length; offset += size) {
        size = files[0] ? fread(chunks[0], 1, sizeof chunks[0], files[0]) : 0;
        const size_t other = files[1] ? fread(chunks[1], 1, sizeof chunks[1], files[1]) : 0;
        size_t same = 0;
        if (!files[0] || !files[1] || ferror(files[0]) || ferror(files[1])) {
            text_add(how, "it can't be read");
        } else if (size != other || memcmp(chunks[0], chunks[1], size) != 0) {
            while (same < MIN(size, other) && chunks[0][same] == chunks[1][same])
                same++;
            text_printf(how, "from byte %zu on", offset + same);
        }
    }
    for (size_t i = 0; i < LENGTH(files); i++) {
        if (files[i])
            fclose(files[i]);
    }
}

static void report(const struct output_file *file, uint32_t run, enum file_check outcome,
                   const char *how, struct event_sink sink)
{
    const struct event_file_check check = {EVENT_HEADER(EVENT_FILE_CHECK, check), run, outcome};
    event_emit(sink, &check.header, file->path, how);
}

static void judge(const struct output_file *file, const char *path, uint32_t run,
                  struct event_sink sink)
{
    struct text how = {0};
    struct error error;
    json_t *result = NULL;
    if (!tensor_file_is_recognised(file->reference)) {
        compare_bytes(file->reference, path, &how);
        if (how.length && !tolerance_is_exact(file->tolerance))
            text_add(&how, " (it is no tensor file, so the tolerance doesn't apply)");
    } else if (tensor_files_compare(file->reference, path, file->tolerance, &result, &error)) {
        text_add(&how, error.cause);
    } else if (!json_is_true(json_object_get(result, "passed"))) {
        text_printf(&how, "%s ", json_get_text(result, "summary"));
    }
    report(file, run, how.length || how.failed ? FILE_DIFFERS : FILE_AGREES, text_string(&how),
           sink);
    json_decref(result);
    text_free(&how);
}

/* A baseline's file that can't be read as what it claims to be is no reference. */
static enum status adopt_reference(struct output_file *file, struct event_sink sink,
                                   struct error *error)
{
    json_t *description = NULL;
    file->reference =
        string_printf("%s/" RECORD_REFERENCE_PREFIX "%zu", file->record->path, file->number);
    const bool failed = copy_file(file->path, file->reference, error) ||
                        (tensor_file_is_recognised(file->path) &&
                         tensor_file_describe(file->path, &description, error));
    json_decref(description);
    if (failed)
        return error_status(error);
    ARRAY_EACH(early, file->early)
        judge(file, early->path, early->run, sink);
    return STATUS_OK;
}

enum status output_file_after_run(struct output_file *file, uint32_t run, bool is_baseline,
                                  struct event_sink sink, struct error *error)
{
    if (!was_written(file)) {
        report(file, run, FILE_NOT_WRITTEN, "", sink);
        return STATUS_OK;
    }
    if (file->reference) {
        judge(file, file->path, run, sink);
        return STATUS_OK;
    }
    if (is_baseline)
        return adopt_reference(file, sink, error);
    struct early_copy *early = ARRAY_PUSH(file->early);
    if (!early)
        return FAIL_NO_MEMORY(error);
    *early = (struct early_copy){
        string_printf("%s/.early-%zu-%u", file->record->path, file->number, run), run};
    return copy_file(file->path, early->path, error);
}

enum status output_file_close(struct output_file *file, struct error *error)
{
    ARRAY_EACH(early, file->early) {
        if (early->path)
            unlink(early->path);
        free(early->path);
    }
    ARRAY_FREE(file->early);
    free(file->reference);
    return displaced_leave(&file->users, error);
}
