#include "record/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "codec/hash.h"
#include "record/rank_directory.h"

#define DRAFT ".record.json.new"

static enum status make_named(const char *path, struct record *record, struct error *error)
{
    record->path = strdup(path);
    if (!record->path)
        return FAIL_NO_MEMORY(error);
    if (make_directories(path))
        return STATUS_OK;
    if (errno == EEXIST)
        return FAIL(error, STATUS_BAD_INPUT, "choose another name with -o, or remove it yourself",
                    "%s already exists, and Assay overwrites nothing", path);
    return FAIL_ERRNO(error, "can't make the record %s", path);
}

static enum status make_default(const char *kind, struct record *record, struct error *error)
{
    const time_t now = time(NULL);
    struct tm utc;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", gmtime_r(&now, &utc));
    if (mkdir(RECORD_DEFAULT_PARENT, 0777) == 0 || errno == EEXIST) {
        for (unsigned attempt = 1; attempt == 1 || errno == EEXIST; attempt++) {
            free(record->path);
            record->path = attempt == 1 ? string_printf(RECORD_DEFAULT_PARENT "/%s-%s", kind, stamp)
                                        : string_printf(RECORD_DEFAULT_PARENT "/%s-%s-%u", kind,
                                                        stamp, attempt);
            if (record->path && mkdir(record->path, 0777) == 0)
                return STATUS_OK;
        }
    }
    return FAIL(error, STATUS_BAD_INPUT, "name another place with -o",
                "can't make a record under ./" RECORD_DEFAULT_PARENT ": %s", strerror(errno));
}

static json_t *new_document(const char *kind, json_t *provenance)
{
    return json_pack("{si si ss ss so s{}}", "schema_version", RECORD_SCHEMA_VERSION,
                     "analysis_version", RECORD_ANALYSIS_VERSION, "kind", kind, "status",
                     "incomplete", "provenance", provenance, "unavailable");
}

enum status record_create(const char *path, const char *kind, json_t *provenance,
                          struct record *record, struct error *error)
{
    *record = RECORD_INIT;
    record->document = new_document(kind, json_incref(provenance));
    if (!record->document)
        return FAIL_NO_MEMORY(error);
    if (path ? make_named(path, record, error) : make_default(kind, record, error))
        return error_status(error);
    record->directory_fd = open(record->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The lock goes with us, however we end. Where there are no locks, readers can't take one. */
    flock(record->directory_fd, LOCK_EX | LOCK_NB);
    const enum status status = record->directory_fd < 0
                                   ? FAIL_ERRNO(error, "can't open %s", record->path)
                                   : record_save(record, error);
    if (status)
        rmdir(record->path);
    return status;
}

enum status record_save(const struct record *record, struct error *error)
{
    char *text = json_spell(record->document, JSON_PRETTY);
    if (!text)
        return FAIL_NO_MEMORY(error);
    const int directory_fd = record->directory_fd;
    const int fd = openat(directory_fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool saved = fd >= 0 && write_all(fd, text, strlen(text)) && write_all(fd, "\n", 1);
    saved = fd >= 0 && close(fd) == 0 && saved &&
            renameat(directory_fd, DRAFT, directory_fd, RECORD_DOCUMENT) == 0;
    const enum status status =
        saved ? STATUS_OK : FAIL_ERRNO(error, "can't write %s/" RECORD_DOCUMENT, record->path);
    if (!saved)
        unlinkat(directory_fd, DRAFT, 0);
    free(text);
    return status;
}

enum status record_check_member(int directory_fd, const char *name, struct error *error)
{
    if (strchr(name, '/') || strcmp(name, "..") == 0)
        return FAIL(error, STATUS_BAD_INPUT, "", "%s is not inside the record", name);
    return file_refuse_link(directory_fd, name, error);
}

static enum status hash_file(int directory_fd, const char *name, struct sha256 *hash,
                             struct error *error)
{
    int fd;
    if (record_check_member(directory_fd, name, error) ||
        file_open_regular(directory_fd, name, O_NOFOLLOW, &fd, error))
        return error_status(error);
    const enum status status =
        sha256_of_file(fd, hash) ? STATUS_OK : FAIL_ERRNO(error, "can't read %s", name);
    close(fd);
    return status;
}

/* Over a canonical form, so that it survives reformatting. */
static bool hash_document(json_t *document, struct sha256 *hash)
{
    json_t *content = json_copy(document);
    json_object_del(content, "content_sha256");
    char *text = json_spell(content, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    const bool hashed = text && sha256_of_bytes(text, strlen(text), hash);
    free(text);
    json_decref(content);
    return hashed;
}

static int is_raw_file(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".zst") || ends_with(entry->d_name, ".log") ||
           starts_with(entry->d_name, RECORD_REFERENCE_PREFIX) ||
           starts_with(entry->d_name, RECORD_OUTPUT_PREFIX);
}

enum status record_seal(struct record *record, struct error *error)
{
    struct dirent **entries;
    const int count = scandirat(record->directory_fd, ".", &entries, is_raw_file, alphasort);
    if (count < 0)
        return FAIL_ERRNO(error, "can't list %s", record->path);
    json_t *files = json_array();
    json_object_set_new(record->document, "files", files);
    struct sha256 hash;
    enum status status = STATUS_OK;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!status && !(status = hash_file(record->directory_fd, name, &hash, error)))
            json_array_append_new(files, json_pack("{ss sI ss}", "name", name, "bytes",
                                                   (json_int_t)hash.bytes, "sha256", hash.hex));
        free(entries[i]);
    }
    free(entries);
    if (status)
        return status;
    if (!hash_document(record->document, &hash))
        return FAIL_NO_MEMORY(error);
    json_object_set_new(record->document, "content_sha256", json_string(hash.hex));
    return record_save(record, error);
}

/* A job's directory has no document of its own: no rank knows that it is the last. */
static enum status make_up_document(struct record *record, struct error *error)
{
    rank_entries entries = {0};
    const bool has_ranks = rank_directory_list(record->directory_fd, &entries) && entries.count;
    ARRAY_FREE(entries);
    if (!has_ranks)
        return FAIL(error, STATUS_BAD_INPUT, "name a directory that Assay made",
                    "%s is not a record: it has no " RECORD_DOCUMENT, record->path);
    record->document = new_document(RECORD_KIND_RANKS, json_object());
    return record->document ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static bool has_raw_files(int directory_fd)
{
    struct dirent **entries;
    const int count = scandirat(directory_fd, ".", &entries, is_raw_file, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count >= 0)
        free(entries);
    return count > 0;
}

static enum status enter(struct record *record, const char *name, struct error *error)
{
    struct record inner;
    if (record_open_raw(record, name, &inner, error))
        return error_status(error);
    close(record->directory_fd);
    record->directory_fd = inner.directory_fd;
    return STATUS_OK;
}

static enum status read_document(struct record *record, struct error *error)
{
    int fd;
    struct stat document;
    struct rank_entry only;
    const size_t ranks = rank_directory_count(record->directory_fd, &only);
    if (ranks > 1 ||
        fstatat(record->directory_fd, RECORD_DOCUMENT, &document, AT_SYMLINK_NOFOLLOW) != 0)
        return make_up_document(record, error);
    /* See lone_rank.h. A copy by scp has a file in place of the symbolic link. */
    if (ranks == 1 && (S_ISLNK(document.st_mode) || !has_raw_files(record->directory_fd)) &&
        enter(record, only.name, error))
        return error_status(error);
    if (file_open_regular(record->directory_fd, RECORD_DOCUMENT, O_NOFOLLOW, &fd, error))
        return error_status(error);
    struct text contents = {0};
    char name[sizeof error->cause / 2];
    snprintf(name, sizeof name, "%s/" RECORD_DOCUMENT, record->path);
    enum status status;
    if (read_all(fd, &contents, RECORD_LARGEST_DOCUMENT_BYTES))
        status = json_parse(&contents, name, &record->document, error);
    else if (errno == EFBIG)
        status = FAIL(error, STATUS_BAD_INPUT, "restore it from a good copy",
                      "%s is over the limit of 256 MiB", name);
    else
        status = FAIL_ERRNO(error, "can't read %s", name);
    text_free(&contents);
    close(fd);
    return status;
}

enum status record_open(const char *path, struct record *record, struct error *error)
{
    *record = RECORD_INIT;
    const size_t directory_length = (size_t)(base_name(path) - path);
    record->path = strcmp(base_name(path), RECORD_DOCUMENT) != 0 ? strdup(path)
                   : directory_length                            ? strndup(path, directory_length)
                                                                 : strdup(".");
    if (!record->path)
        return FAIL_NO_MEMORY(error);
    record->directory_fd = open(record->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (record->directory_fd < 0 && is_regular_file(record->path))
        return FAIL(error, STATUS_BAD_INPUT, "give a file of tensors or a snapshot to `assay diff`",
                    "%s is a file, and a record is a directory", path);
    if (record->directory_fd < 0)
        return FAIL_ERRNO(error, "can't open the record %s", path);
    if (read_document(record, error))
        return error_status(error);

    const json_t *document = record->document;
    const json_int_t version = json_integer_value(json_object_get(document, "schema_version"));
    if (version < 1 || !*json_get_text(document, "kind") || !*json_get_text(document, "status") ||
        !json_is_object(json_object_get(document, "provenance")) ||
        !json_is_object(json_object_get(document, "unavailable")))
        return FAIL(error, STATUS_BAD_INPUT, "name a directory that Assay made",
                    "%s is not a record: its " RECORD_DOCUMENT " lacks a record's keys",
                    record->path);
    if (version > RECORD_SCHEMA_VERSION)
        return FAIL(error, STATUS_BAD_INPUT, "update Assay",
                    "%s has format version %lld, and this Assay reads up to %d", record->path,
                    version, RECORD_SCHEMA_VERSION);
    return STATUS_OK;
}

enum status record_reopen(const struct record *open, struct record *record, struct error *error)
{
    *record = RECORD_INIT;
    record->path = strdup(open->path);
    if (!record->path)
        return FAIL_NO_MEMORY(error);
    record->directory_fd = fcntl(open->directory_fd, F_DUPFD_CLOEXEC, 0);
    if (record->directory_fd < 0)
        return FAIL_ERRNO(error, "can't open the record %s", open->path);
    return read_document(record, error);
}

enum status record_open_raw(const struct record *job, const char *name, struct record *record,
                            struct error *error)
{
    *record = RECORD_INIT;
    if (record_check_member(job->directory_fd, name, error))
        return error_status(error);
    record->directory_fd = openat(job->directory_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return record->directory_fd < 0 ? FAIL_ERRNO(error, "can't open %s", name) : STATUS_OK;
}

bool record_is_ranks(const struct record *record)
{
    return strcmp(json_get_text(record->document, "kind"), RECORD_KIND_RANKS) == 0;
}

bool record_is_sealed(const struct record *record)
{
    return json_object_get(record->document, "files") ||
           strcmp(json_get_text(record->document, "status"), "incomplete") != 0;
}

bool record_has_writer(const struct record *record)
{
    const bool locked = flock(record->directory_fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(record->directory_fd, LOCK_UN);
    return locked;
}

void record_check_hashes(const struct record *record, json_t *problems)
{
    struct sha256 hash;
    if (!hash_document(record->document, &hash) ||
        strcmp(hash.hex, json_get_text(record->document, "content_sha256")) != 0)
        json_array_append_new(problems,
                              json_string(RECORD_DOCUMENT " has changed since it was written"));

    size_t index;
    const json_t *file;
    json_array_foreach(json_object_get(record->document, "files"), index, file) {
        const char *name = json_get_text(file, "name");
        struct error error;
        if (hash_file(record->directory_fd, name, &hash, &error))
            json_array_append_new(problems, json_text(error.cause));
        else if (strcmp(hash.hex, json_get_text(file, "sha256")) != 0)
            json_array_append_new(problems, json_sprintf("%s doesn't match its hash", name));
    }
}

void record_close(struct record *record)
{
    free(record->path);
    close_fd(&record->directory_fd);
    json_decref(record->document);
    *record = RECORD_INIT;
}
