/* assay capture */
#include "jobs/capture/capture.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/measuring.h"
#include "module/kernel_name.h"

#define DEFAULT_MOST_BYTES ((uint64_t)16 << 30)
#define DEFAULT_SYNC_TIMEOUT_NS (10 * SECOND)

struct settings {
    const char *output, *pattern;
    word_list labels, inputs, launches, requirements;
    struct optional_count skip, count, most_bytes;
    struct watch_options watch;
    int64_t sync_timeout_ns;
    int format;
    bool list, reachable, quiet;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {"kernel", 'k', OPTION_TEXT, AT(pattern), "REGEX",
     "Save the kernels whose name or symbol this matches, as `grep -E` would. Required, but for "
     "--list and --launch."},
    {"list", 0, OPTION_FLAG, AT(list), NULL,
     "Save nothing, and list the launches by process, phase, kernel and grid, each row with an "
     "ID."},
    {"launch", 0, OPTION_LIST, AT(launches), "ID", "Save from this row of --list. Repeatable."},
    {"skip", 0, OPTION_COUNT, AT(skip), "N",
     "Pass over the first N launches of each kernel or row."},
    {"count", 0, OPTION_COUNT, AT(count), "N",
     "Save N launches of each kernel or row. The default is 1."},
    {"range", 0, OPTION_TEXT, AT(watch.range), "NAME", "Consider only launches inside this phase."},
    {"reachable", 0, OPTION_FLAG, AT(reachable), NULL,
     "Save only the allocations that a CUDA launch's arguments and variables lead to."},
    {"max-size", 0, OPTION_SIZE, AT(most_bytes), "SIZE",
     "Refuse a launch with more memory than this (512MiB, 40GB). The default is 16GiB."},
    {"sync-timeout", 0, OPTION_DURATION, AT(sync_timeout_ns), "TIME",
     "Refuse a launch if the device isn't idle after this long. The default is 10s."},
    WINDOW_OPTIONS(struct settings, "all is saved, or --duration is over"),
    PROGRAM_OPTIONS(struct settings),
    REQUIRE_OPTION(struct settings, "'stored_bytes<=100MiB'"),
    RECORD_OPTIONS(struct settings),
    {0},
};

static void announce(const char *name, uint64_t bytes, size_t allocations)
{
    enum { LONGEST_NAME = 100 };
    struct text line = {0}, short_name = {0};
    kernel_name_shorten(name, &short_name);
    const char *shown = text_string(&short_name);
    text_printf(&line, "assay: saving %.*s: %s in %zu allocation%s\n",
                (int)utf8_prefix(shown, LONGEST_NAME), shown, format_bytes((double)bytes).text,
                allocations, allocations == 1 ? "" : "s");
    text_free(&short_name);
    print_text(stderr, &line, 0);
}

static enum status check_settings(const struct settings *settings, struct error *error)
{
    if (!settings->pattern && !settings->list && !settings->launches.count)
        return FAIL(error, STATUS_BAD_INPUT, "`-k .` takes them all, and --list shows them",
                    "say which kernels to save, with -k REGEX or --launch ID");
    if (settings->list &&
        (settings->launches.count || settings->skip.given || settings->count.given))
        return FAIL(error, STATUS_BAD_INPUT, "list first, and choose in a second run",
                    "--list saves nothing, so --launch, --skip and --count can't go with it");
    if (settings->list && settings->watch.exit_after && !settings->watch.duration_ns)
        return FAIL(error, STATUS_BAD_INPUT, "say how long to list, with --duration",
                    "a list is never complete, so --exit-after would never end the program");
    if (settings->count.given && !settings->count.value)
        return FAIL(error, STATUS_BAD_INPUT, "give 1 or more", "--count 0 would save nothing");
    if (read_requirements("capture", &settings->requirements, NULL, error))
        return error_status(error);
    return check_watch_options(&settings->watch, error);
}

typedef ARRAY(uint64_t) id_list;

static enum status read_id(const char *word, id_list *ids, struct error *error)
{
    if (strlen(word) != LAUNCH_ID_DIGITS || word[strspn(word, "0123456789abcdefABCDEF")])
        return FAIL(error, STATUS_BAD_INPUT, "`assay capture --list` shows the IDs",
                    "--launch takes an ID of %d hexadecimal digits, not '%s'", LAUNCH_ID_DIGITS,
                    word);
    const uint64_t id = strtoull(word, NULL, 16);
    ARRAY_EACH(earlier, *ids) {
        if (*earlier == id)
            return STATUS_OK;
    }
    return ARRAY_APPEND(*ids, id) ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static int run(const void *parsed, char *const *words)
{
    const struct settings *settings = parsed;
    struct error error;
    id_list ids = {0};
    enum status status = check_settings(settings, &error);
    for (size_t i = 0; status == STATUS_OK && i < settings->launches.count; i++)
        status = read_id(settings->launches.items[i], &ids, &error);
    if (status) {
        ARRAY_FREE(ids);
        return print_error(&error);
    }
    struct capture_request request = {
        .guest = {words, settings->output, settings->labels.items, settings->inputs.items,
                  settings->watch, settings->requirements.items},
        .pattern = settings->pattern ? settings->pattern : ".",
        .list = settings->list,
        .launches = ids.items,
        .launch_count = ids.count,
        .skip = settings->skip.value,
        .count = settings->count.given ? settings->count.value : 1,
        .reachable = settings->reachable,
        .most_bytes = settings->most_bytes.given ? settings->most_bytes.value : DEFAULT_MOST_BYTES,
        .sync_timeout_ns =
            settings->sync_timeout_ns ? settings->sync_timeout_ns : DEFAULT_SYNC_TIMEOUT_NS,
        .announce = settings->quiet ? NULL : announce,
    };
    char *cupti = pin_cupti(&request.guest.watch);
    struct guest_result result;
    const enum status failure = capture_program(&request, &result, &error);
    free(cupti);
    ARRAY_FREE(ids);
    return conclude_guest(words[0], &result, failure ? &error : NULL, settings->format,
                          settings->quiet);
}

const struct command capture_command = {
    .name = "capture",
    .operands = "-k REGEX|--list|--launch ID -- COMMAND [ARGUMENT...]",
    .summary = "save kernel launches with their code and memory",
    .description = "Runs a program unchanged, and saves chosen launches so that `assay replay` can "
                   "run them alone. A capture holds the program's data. The report goes to "
                   "standard error, and the program's exit status is passed on.",
    .options = options,
    .settings_size = sizeof(struct settings),
    .takes_program = true,
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
