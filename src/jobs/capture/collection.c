#include "jobs/capture/collection.h"

#include <stdatomic.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"
#include "codec/demangle.h"
#include "jobs/capture/rows.h"
#include "module/kernel_name.h"
#include "record/record.h"

uint64_t symbol_hash(const char *symbol)
{
    return XXH3_64bits(symbol, strlen(symbol));
}

enum status collection_init(struct collection *collection, const struct capture_request *request,
                            struct error *error)
{
    *collection = (struct collection){
        .request = request,
        .seeds = {random_fresh_seed(), random_fresh_seed()},
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    const int fault = regcomp(&collection->pattern, request->pattern, REG_EXTENDED | REG_NOSUB);
    if (!fault) {
        collection->picks = calloc(request->launch_count + 1, sizeof *collection->picks);
        if (collection->picks)
            return STATUS_OK;
        regfree(&collection->pattern);
        return FAIL_NO_MEMORY(error);
    }
    char why[128];
    regerror(fault, &collection->pattern, why, sizeof why);
    return FAIL(error, STATUS_BAD_INPUT, "write it as `grep -E` takes it",
                "-k '%s' is not a regular expression: %s", request->pattern, why);
}

enum status collection_create(struct collection *collection, int directory_fd, struct error *error)
{
    collection->directory_fd = directory_fd;
    if (stream_create(directory_fd, raw_stream_names[RAW_JOURNAL], &collection->journal, error))
        return error_status(error);
    return chunk_store_create(directory_fd, &collection->store, error);
}

static bool fits(const struct collection *collection, const char *text)
{
    return regexec(&collection->pattern, text, 0, NULL, 0) == 0;
}

/* The short name too, because that is what reports show. */
int64_t collection_start_ns(struct collection *collection, int64_t guess_ns)
{
    int64_t known_ns = 0;
    return atomic_compare_exchange_strong(&collection->start_ns, &known_ns, guess_ns) ? guess_ns
                                                                                      : known_ns;
}

bool collection_matches(const struct collection *collection, const char *symbol)
{
    if (fits(collection, symbol))
        return true;
    char *name = demangle(symbol);
    struct text short_name = {0};
    if (name)
        kernel_name_shorten(name, &short_name);
    const bool matches =
        name && (fits(collection, name) || fits(collection, text_string(&short_name)));
    text_free(&short_name);
    free(name);
    return matches;
}

struct kernel *collection_kernel(struct collection *collection, const char *symbol)
{
    LOCK(collection);
    struct kernel *kernel = TABLE_GET(collection->kernels, symbol_hash(symbol));
    if (kernel && !kernel->symbol) {
        kernel->symbol = strdup(symbol);
        kernel->name = demangle(symbol);
        kernel->name = kernel->name ? kernel->name : strdup(symbol);
        kernel->matches = collection_matches(collection, symbol);
    }
    return kernel && kernel->symbol && kernel->name ? kernel : NULL;
}

void collection_count(struct collection *collection, uint64_t *count, uint64_t launches)
{
    LOCK(collection);
    *count += launches;
}

static void add_refusal(struct kernel *kernel, uint64_t count, const char *reason,
                        const char *remedy)
{
    ARRAY_EACH(refusal, kernel->refusals) {
        if (refusal->reason && strcmp(refusal->reason, reason) == 0) {
            refusal->count += count;
            return;
        }
    }
    struct refusal *refusal = ARRAY_PUSH(kernel->refusals);
    if (refusal)
        *refusal = (struct refusal){strdup(reason), strdup(remedy), count};
}

void collection_refuse(struct collection *collection, struct kernel *kernel, const char *reason,
                       const char *remedy)
{
    LOCK(collection);
    add_refusal(kernel, 1, reason, remedy);
}

static enum status remember(struct collection *collection, enum status status,
                            const struct error *error)
{
    if (status && !collection->failure.status)
        collection->failure = *error;
    return status;
}

static void write_entry(struct collection *collection, json_t *entry)
{
    struct error error;
    remember(collection, journal_add(collection->journal, entry, &error), &error);
}

void collection_write(struct collection *collection, json_t *entry)
{
    LOCK(collection);
    write_entry(collection, entry);
}

bool collection_is_full(struct collection *collection)
{
    LOCK(collection);
    return journal_is_nearly_full(collection->journal) ||
           collection->summary_bytes > RECORD_LARGEST_DOCUMENT_BYTES / 4 * 3;
}

/* An entry in record.json has a few figures, and these texts of the journal's. */
static uint64_t summary_bytes_of(const json_t *entry)
{
    static const char *const texts[] = {"name", "symbol", "omissions"};
    uint64_t bytes = KIB;
    for (size_t i = 0; i < LENGTH(texts); i++)
        bytes += json_dumpb(json_object_get(entry, texts[i]), NULL, 0, JSON_ENCODE_ANY);
    return bytes;
}

bool collection_save(struct collection *collection, const struct saved_launch *launch,
                     uint64_t launch_id, uint64_t changed_bytes)
{
    LOCK(collection);
    struct error error;
    if (remember(collection, chunk_store_flush(collection->store, &error), &error))
        return false;
    json_t *entry = saved_launch_json(launch);
    json_object_set_new(entry, "changed_bytes", json_integer((json_int_t)changed_bytes));
    json_object_set_new(entry, "launch_id", launch_id_json(launch_id));
    collection->summary_bytes += summary_bytes_of(entry);
    write_entry(collection, entry);
    collection->saved++;
    return true;
}

void collection_note(struct collection *collection, const char *format, ...)
{
    LOCK(collection);
    struct text note = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&note, format, arguments);
    va_end(arguments);
    bool said = !note.bytes;
    ARRAY_EACH(earlier, collection->notes)
        said |= strcmp(*earlier, text_string(&note)) == 0;
    if (said || !ARRAY_APPEND(collection->notes, note.bytes))
        text_free(&note);
    else
        write_entry(collection,
                    json_pack("{ss so}", "entry", "note", "text", json_text(note.bytes)));
}

enum status collection_put(struct collection *collection, struct chunk_put *items, size_t count,
                           struct error *error)
{
    LOCK(collection);
    return remember(collection, chunk_store_put(collection->store, items, count, error), error);
}

enum status collection_get(struct collection *collection, const struct chunk_get *items,
                           size_t count, struct error *error)
{
    LOCK(collection);
    return remember(collection, chunk_store_get(collection->store, items, count, error), error);
}

enum status collection_put_blob(struct collection *collection, const void *bytes, size_t size,
                                struct blob *blob, struct error *error)
{
    LOCK(collection);
    return remember(collection, blob_write(collection->store, bytes, size, NULL, blob, error),
                    error);
}

/* For a kernel that matched, and none of whose launches came up. */
static void explain_absence(const struct capture_request *request, struct kernel *kernel)
{
    const struct watch_options *watch = &request->guest.watch;
    if (kernel->quota.skipped)
        add_refusal(kernel, kernel->quota.skipped, "--skip passed over every launch", "skip fewer");
    else if (kernel->ran_outside_range && watch_has_window(watch))
        add_refusal(kernel, kernel->launches,
                    watch->range ? "it ran only outside --range or the window"
                                 : "it ran only outside the window",
                    "--list shows when it first runs; change --delay or --duration");
    else if (kernel->ran_outside_range && watch->range)
        add_refusal(kernel, kernel->launches, "it ran only outside --range",
                    "`assay run` lists the program's phases");
}

static void write_kernel(struct collection *collection, struct kernel *kernel)
{
    const bool is_empty_handed = !collection->saved && !collection->rows;
    if (is_empty_handed && !kernel->refusals.count)
        explain_absence(collection->request, kernel);
    ARRAY_EACH(refusal, kernel->refusals)
        write_entry(collection,
                    json_pack("{ss so sI so so}", "entry", "refusal", "name",
                              json_text(kernel->name), "count", (json_int_t)refusal->count,
                              "reason", json_text(refusal->reason), "remedy",
                              json_text(refusal->remedy)));
    if (is_empty_handed)
        write_entry(collection,
                    json_pack("{ss so sI}", "entry", "kernel", "name", json_text(kernel->name),
                              "count", (json_int_t)kernel->launches));
}

enum status collection_finish(struct collection *collection, const struct event_run_end *end,
                              struct error *error)
{
    struct error closing;
    if (collection->journal && collection->store) {
        TABLE_EACH(kernel, collection->kernels)
            write_kernel(collection, kernel);
        write_entry(collection, json_pack("{ss sI}", "entry", "store", "stored_bytes",
                                          (json_int_t)chunk_store_bytes(collection->store)));
    }
    remember(collection, chunk_store_close(collection->store, &closing), &closing);
    if (collection->journal && end)
        write_entry(collection,
                    json_pack("{ss si si si sb sb sb}", "entry", "program", "exit_status",
                              run_exit_status(end), "signal", end->signal, "stop_signal",
                              end->stop_signal, "timed_out", end->timed_out, "dismissed",
                              end->dismissed, "started", !end->start_errno));
    if (collection->journal && (collection->failure.status || !end))
        write_entry(collection, json_pack("{ss so}", "entry", "failure", "text",
                                          json_text(collection->failure.status
                                                        ? collection->failure.cause
                                                        : "Assay couldn't start the program.")));
    remember(collection, stream_close(collection->journal, &closing), &closing);
    collection->store = NULL;
    collection->journal = NULL;
    if (collection->failure.status)
        *error = collection->failure;
    return collection->failure.status;
}

void collection_free(struct collection *collection)
{
    TABLE_EACH(kernel, collection->kernels) {
        ARRAY_EACH(refusal, kernel->refusals) {
            free(refusal->reason);
            free(refusal->remedy);
        }
        ARRAY_FREE(kernel->refusals);
        free(kernel->symbol);
        free(kernel->name);
    }
    TABLE_FREE(collection->kernels);
    rows_free(collection);
    free(collection->picks);
    ARRAY_EACH(note, collection->notes)
        free(*note);
    ARRAY_FREE(collection->notes);
    regfree(&collection->pattern);
}
