/* What all the program's processes add to: their kernels, the journal and the store. */
#ifndef ASSAY_JOBS_CAPTURE_COLLECTION_H
#define ASSAY_JOBS_CAPTURE_COLLECTION_H

#include <pthread.h>
#include <regex.h>

#include "base/table.h"
#include "event/capture.h"
#include "jobs/capture/capture.h"
#include "record/journal.h"
#include "record/launch.h"

struct refusal {
    char *reason, *remedy;
    uint64_t count;
};

/* How far --skip and --count have come. */
struct quota {
    bool appeared;
    uint64_t skipped, chosen;
    uint64_t saved, refused; /* of the chosen */
};

struct kernel {
    TABLE_ITEM; /* by symbol_hash */
    char *symbol, *name;
    bool matches, ran_outside_range;
    uint64_t launches;
    struct quota quota; /* unused with --launch */
    ARRAY(struct refusal) refusals;
};

struct row;

struct collection {
    const struct capture_request *request;
    regex_t pattern;
    uint64_t seeds[2];
    int directory_fd;
    _Atomic int64_t start_ns; /* see collection_start_ns */

    pthread_mutex_t lock; /* of the rest; the functions here take it themselves */
    struct chunk_store *store;
    struct stream *journal;
    struct kernel *kernels;
    struct row *rows;
    size_t row_count;
    uint64_t unlisted_launches; /* for which there was no room among the rows */
    struct quota *picks;        /* for each of the request's launches */
    int64_t last_choice_ns;     /* when a launch was last saved or refused */
    ARRAY(char *) notes;
    size_t saving, saved;
    uint64_t summary_bytes; /* that the saved launches will take in record.json, at most */
    struct error failure;   /* the first that kept Assay from writing */
};

static inline void collection_unlock(struct collection **collection)
{
    pthread_mutex_unlock(&(*collection)->lock);
}

/* Holds the lock until the function returns. */
#define LOCK(collection)                                                                          \
    struct collection *locked __attribute__((cleanup(collection_unlock), unused)) = (collection); \
    pthread_mutex_lock(&(collection)->lock)

uint64_t symbol_hash(const char *symbol);

/* Call collection_free unless this fails. */
enum status collection_init(struct collection *collection, const struct capture_request *request,
                            struct error *error);
enum status collection_create(struct collection *collection, int directory_fd, struct error *error);

/* Writes what remains and closes the files. `end` is NULL if the program never ran. */
enum status collection_finish(struct collection *collection, const struct event_run_end *end,
                              struct error *error);
void collection_free(struct collection *collection);

/*
 * When the program started. A quick agent may ask before the supervisor has said, so the first
 * caller's `guess_ns` stands, and the window and the listed times have one origin.
 */
int64_t collection_start_ns(struct collection *collection, int64_t guess_ns);

bool collection_matches(const struct collection *collection, const char *symbol);

/* NULL if memory ran out. */
struct kernel *collection_kernel(struct collection *collection, const char *symbol);

/* Adds to one of the counts that the lock guards. */
void collection_count(struct collection *collection, uint64_t *count, uint64_t launches);

/* Takes over the reference. */
void collection_write(struct collection *collection, json_t *entry);

/* Whether more launches would make the record too large to be read. */
bool collection_is_full(struct collection *collection);

/* False if Assay couldn't write it. */
bool collection_save(struct collection *collection, const struct saved_launch *launch,
                     uint64_t launch_id, uint64_t changed_bytes);
void collection_refuse(struct collection *collection, struct kernel *kernel, const char *reason,
                       const char *remedy);

/* A sentence for the report, which is said once. */
PRINTF_LIKE(2, 3) void collection_note(struct collection *collection, const char *format, ...);

enum status collection_put(struct collection *collection, struct chunk_put *items, size_t count,
                           struct error *error);
enum status collection_get(struct collection *collection, const struct chunk_get *items,
                           size_t count, struct error *error);
enum status collection_put_blob(struct collection *collection, const void *bytes, size_t size,
                                struct blob *blob, struct error *error);

#endif
