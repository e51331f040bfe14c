/*
 * The harness of what people type. Each line of "words" is tried as every kind of expression, and
 * all of them as each command's arguments. "record.json" gives figures for paths and conditions to
 * name, and "any.json" goes to the readers of JSON.
 */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "cli/measuring.h"
#include "codec/printed_json.h"
#include "codec/quick_json.h"
#include "harness.h"
#include "loader/tuning.h"
#include "module/shape.h"
#include "record/figures_search.h"
#include "record/launcher.h"
#include "summary/gate.h"
#include "supervise/command_line.h"

static int do_nothing(UNUSED const void *settings, UNUSED char *const *operands)
{
    return EXIT_PASSED;
}

/* Only the table of options is used: no command is carried out. */
static bool read_arguments(char **words)
{
    static const struct command *const commands[] = {&run_command,    &compare_command,
                                                     &replay_command, &capture_command,
                                                     &load_command,   &report_command};
    bool accepted = false;
    for (size_t i = 0; i < LENGTH(commands); i++) {
        struct command command = *commands[i];
        command.run = do_nothing;
        const int status = command_execute(&command, words);
        EXPECT(status == EXIT_PASSED || status == EXIT_USAGE);
        accepted |= status == EXIT_PASSED;
    }
    return accepted;
}

static void read_quantity(const char *word)
{
    int64_t ns;
    uint64_t bytes;
    double share;
    struct error error;
    if (parse_duration(word, &ns))
        EXPECT(ns > 0 && *format_seconds((double)ns / 1e9).text);
    if (parse_size(word, &bytes))
        EXPECT(bytes > 0 && bytes <= UINT64_C(1) << 60 && *format_bytes((double)bytes).text);
    if (WORKS(read_threshold(word, 0, &share, &error), &error))
        EXPECT(share >= 0 && share < 1);
}

static void read_expression(const char *word)
{
    struct names names = {0};
    struct launch_shape shape = {0};
    struct error error;
    int64_t value;
    EXPECT(!names_define(&names, "N", 1000, &error));
    EXPECT(!names_define(&names, "least", INT64_MIN, &error));
    WORKS(expression_evaluate(word, &names, &value, &error), &error);
    WORKS(launch_shape_set(&shape, CODE_CUBIN, "grid", word, &names, &error), &error);
    WORKS(launch_shape_set(&shape, CODE_OPENCL_SOURCE, "block", word, &names, &error), &error);
    WORKS(launch_shape_set(&shape, CODE_PTX, "shared", word, &names, &error), &error);
    ARRAY_FREE(names.definitions);
}

static void read_tuning(const char *word)
{
    struct tuning tuning = usual_tuning;
    struct error error;
    if (WORKS(tuning_apply(&tuning, word, &error), &error))
        EXPECT(tuning.threads <= LOAD_MOST_THREADS && tuning.streams <= LOAD_MOST_STREAMS &&
               tuning.slot_bytes <= LOAD_MOST_STAGING_BYTES);
}

static void read_command(const char *word)
{
    struct command_line line;
    struct error error;
    if (WORKS(command_line_parse(word, &line, &error), &error))
        EXPECT(line.assignments <= line.words.count);
    command_line_free(&line);
}

static void read_condition(char *word, struct record *record)
{
    static const char *const kinds[] = {"run", "compare", "replay", "load"};
    struct error error;
    WORKS(gate_check(kinds[strlen(word) % LENGTH(kinds)], word, &error), &error);
    if (!record)
        return;
    figure_find(record->document, word);
    const struct figure_search search = figure_search(record->document, word);
    EXPECT(search.value && search.rest >= word && search.rest <= word + strlen(word));
    WORKS(gate_apply(record, (char *[]){word, NULL}, &error), &error);
}

/* Whatever the quick parser takes, jansson must take too, and read as the same. */
static void read_json(const struct text *text)
{
    json_t *quick = quick_json_parse(text_string(text), text->length);
    if (quick) {
        json_t *truth = json_loadb(text->bytes, text->length, JSON_REJECT_DUPLICATES, NULL);
        char *ours = json_spell(quick, 0), *theirs = json_spell(truth, 0);
        EXPECT(ours && theirs && strcmp(ours, theirs) == 0);
        free(ours);
        free(theirs);
        json_decref(truth);
    }
    json_decref(quick);
    json_decref(printed_json(text_string(text), text->length));
}

bool fuzz_options(const struct input *input)
{
    struct record record;
    struct rank_place place;
    struct error error;
    const bool has_record = WORKS(record_open(PLACE, &record, &error), &error);
    char **words = split_lines(input_find(input, "words"));
    for (char **word = words; *word; word++) {
        read_quantity(*word);
        read_expression(*word);
        read_tuning(*word);
        read_command(*word);
        read_condition(*word, has_record ? &record : NULL);
    }
    if (launcher_find_place(words, &place))
        EXPECT(place.rank >= 0 && place.rank < place.rank_count && place.rank_count <= MOST_RANKS);
    const bool accepted = read_arguments(words);
    if (input_find(input, "any.json"))
        read_json(input_find(input, "any.json"));
    free(words);
    record_close(&record);
    return accepted;
}
