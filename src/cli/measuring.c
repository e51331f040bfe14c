#include "cli/measuring.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "cli/start_hint.h"
#include "record/figures.h"
#include "report/formats/text.h"
#include "summary/gate.h"

enum status check_watch_options(const struct watch_options *watch, struct error *error)
{
    if (watch->no_agent && (watch->kernels || watch->range || watch->cupti))
        return FAIL(error, STATUS_BAD_INPUT, "drop one of them", "--%s can't go with --no-agent",
                    watch->kernels ? "kernels"
                    : watch->range ? "range"
                                   : "cupti");
    if (watch->range && strlen(watch->range) > BOARD_MAX_NAME_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, "give the name as `assay run` lists it",
                    "a phase's name has at most %d bytes", BOARD_MAX_NAME_BYTES);
    if (watch->timeout_ns && watch->timeout_ns <= watch->delay_ns)
        return FAIL(error, STATUS_BAD_INPUT, "both count from the program's start",
                    "--timeout would end the program before --delay has passed");
    if (watch->cupti && !is_regular_file(watch->cupti))
        return FAIL(error, STATUS_BAD_INPUT, "give the path of a libcupti.so",
                    "--cupti %s is not a file", watch->cupti);
    return STATUS_OK;
}

enum status check_usage(const char *command, const struct usage_rule *rules, size_t count,
                        struct error *error)
{
    char remedy[64];
    snprintf(remedy, sizeof remedy, "see `assay %s --help`", command);
    for (size_t i = 0; i < count; i++) {
        if (rules[i].broken)
            return FAIL(error, STATUS_BAD_INPUT, remedy, "%s", rules[i].cause);
    }
    return STATUS_OK;
}

enum status read_choice(const char *option, const char *choices, const char *word, int *index,
                        struct error *error)
{
    if (word && (*index = find_choice(choices, word)) < 0)
        return FAIL(error, STATUS_BAD_INPUT, "", "--%s takes %s, not '%s'", option, choices, word);
    return STATUS_OK;
}

enum status read_threshold(const char *text, double usual, double *threshold, struct error *error)
{
    char *end = "";
    *threshold = text ? strtod(text, &end) : usual;
    const bool percent = strcmp(end, "%") == 0;
    *threshold /= percent ? 100 : 1;
    if (end == text || (*end && !percent) || !(*threshold >= 0 && *threshold < 1))
        return FAIL(error, STATUS_BAD_INPUT, "write a percentage with its sign, such as 2%",
                    "--threshold takes a share from 0 to under 1, not '%s'", text);
    return STATUS_OK;
}

enum status read_requirements(const char *kind, const word_list *words, enum requirement *speed,
                              struct error *error)
{
    ARRAY_EACH(word, *words) {
        const enum requirement asked = speed ? speed_requirement_of(*word) : REQUIRE_NOTHING;
        if (asked && *speed != REQUIRE_FASTER)
            *speed = asked;
        if (speed && !asked && !strpbrk(*word, "<>=."))
            return FAIL(error, STATUS_BAD_INPUT, "", "--require takes " SPEED_EXAMPLES "; not '%s'",
                        *word);
        if (!asked && gate_check(kind, *word, error))
            return error_status(error);
    }
    return STATUS_OK;
}

static void add_place(struct error *error, const char *words, const struct record *record)
{
    const size_t length = strlen(error->cause);
    snprintf(error->cause + length, sizeof error->cause - length, " (%s %s)", words, record->path);
}

enum status apply_requirements(struct record *records, size_t count, const word_list *words,
                               int *exit_status, struct error *error)
{
    *exit_status = EXIT_PASSED;
    for (size_t i = 0; words->count && i < count; i++) {
        if (gate_apply(&records[i], words->items, error)) {
            if (count > 1)
                add_place(error, "in", &records[i]);
            return error_status(error);
        }
        const int status = exit_status_of(&records[i]);
        if (status && (!*exit_status || status < *exit_status))
            *exit_status = status;
    }
    return STATUS_OK;
}

void print_refusal(const struct record *record)
{
    struct error error;
    if (!gate_find_refusal(record->document, &error))
        return;
    add_place(&error, "the record is kept in", record);
    print_error(&error);
}

char *pin_cupti(struct watch_options *watch)
{
    char *path = watch->cupti ? realpath(watch->cupti, NULL) : NULL;
    watch->cupti = path;
    return path;
}

/* A launcher ends the job for one of these, and this line may be all that its log has. */
static void add_missed_requirements(struct text *line, const json_t *document)
{
    size_t index;
    const json_t *item;
    json_array_foreach(json_object_get(document, "requirements"), index, item) {
        if (strcmp(json_get_text(item, "result"), "met") == 0)
            continue;
        text_add(line, "; ");
        add_printable(line, json_get_text(item, "requirement"));
        text_printf(line, " is %s", json_get_text(item, "result"));
    }
}

/* The reports of many ranks would come out mixed, so each says one line. */
static void print_rank_line(const struct record *record, const json_t *place)
{
    struct text line = {0}, path = {0};
    text_add_shell_word(&path, record->path);
    text_printf(&line, "assay: rank %lld of %lld: %s",
                json_integer_value(json_object_get(place, "rank")),
                json_integer_value(json_object_get(place, "rank_count")),
                json_get_text(record->document, "status"));
    add_missed_requirements(&line, record->document);
    text_add(&line, "; its record is ");
    add_printable(&line, text_string(&path));
    const bool is_first = strcmp(base_name(record->path), "rank-0") == 0;
    text_add(&line, is_first ? "\nassay: `assay report` on its parent shows all ranks\n" : "\n");
    text_free(&path);
    print_text(stderr, &line, 0);
}

int conclude_guest(const char *program, struct guest_result *result, const struct error *failure,
                   enum format format, bool quiet)
{
    const json_t *place = figure_find(result->record.document, "provenance.rank");
    const bool is_one_of_many =
        !result->is_as_named && json_integer_value(json_object_get(place, "rank_count")) > 1;
    if (result->ran && !quiet && is_one_of_many && format == FORMAT_TEXT)
        print_rank_line(&result->record, place);
    else if (result->ran && !quiet)
        print_record(stderr, &result->record, format, false, 0);
    if (result->exit_status == RUN_EXIT_NOT_FOUND && format == FORMAT_TEXT)
        hint_about_program(program);
    print_refusal(&result->record);
    const int status = failure ? print_error(failure) : exit_status_of(&result->record);
    record_close(&result->record);
    return result->exit_status ? result->exit_status : status;
}
