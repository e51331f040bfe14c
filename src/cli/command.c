#include "cli/command.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "cli/output.h"
#include "report/formats/text.h"

enum { HELP_INDENT = 26 };

static const struct option help_option = {"help", 'h', OPTION_FLAG, .help = "Show this help."};

const struct option *first_option(const struct command *command)
{
    return command->options->name ? command->options : &help_option;
}

const struct option *next_option(const struct option *option)
{
    if (option == &help_option)
        return NULL;
    return option[1].name ? option + 1 : &help_option;
}

static void add_option_help(struct text *out, const struct option *option)
{
    const size_t start = out->length;
    text_add(out, "  ");
    if (option->letter)
        text_printf(out, "-%c, ", option->letter);
    text_printf(out, "--%s%s%s", option->name, option->value ? " " : "",
                option->value ? option->value : "");
    const size_t width = out->length - start;
    if (width + 2 > HELP_INDENT)
        text_printf(out, "\n%*s", HELP_INDENT, "");
    else
        text_printf(out, "%*s", (int)(HELP_INDENT - width), "");
    add_wrapped(out, option->help, HELP_INDENT);
}

static int print_help(const struct command *command)
{
    struct text out = {0};
    text_printf(&out, "Usage: assay %s [OPTION...]%s%s\n\n", command->name,
                *command->operands ? " " : "", command->operands);
    add_wrapped(&out, command->description, 0);
    text_add(&out, "\nOptions:\n");
    for (const struct option *option = first_option(command); option; option = next_option(option))
        add_option_help(&out, option);
    return print_text(stdout, &out, EXIT_PASSED);
}

static bool append_word(word_list *list, char *word)
{
    if (!ARRAY_GROW(*list, list->count + 2))
        return false;
    list->count--; /* the NULL stays behind the end */
    list->items[list->count - 1] = word;
    return true;
}

int find_choice(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        const size_t length = strcspn(choices, "|");
        if (length == strlen(word) && strncmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] != '\0');
    }
    return -1;
}

static bool parse_number(const char *text, struct optional_number *number)
{
    char *end;
    number->value = strtod(text, &end);
    return number->given = !*end && isfinite(number->value) && number->value >= 0;
}

static bool parse_count(const char *text, struct optional_count *count)
{
    errno = 0;
    count->value = strtoull(text, NULL, 10);
    return count->given = !text[strspn(text, "0123456789")] && !errno && count->value <= INT64_MAX;
}

static bool parse_bytes(const char *text, struct optional_count *bytes)
{
    return bytes->given = parse_size(text, &bytes->value);
}

static enum status store(const struct option *option, char *value, void *slot, struct error *error)
{
    const char *expected = NULL;
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)slot = true;
        break;
    case OPTION_TEXT:
        *(const char **)slot = value;
        break;
    case OPTION_LIST:
        return append_word(slot, value) ? STATUS_OK : FAIL_NO_MEMORY(error);
    case OPTION_DURATION:
        expected =
            parse_duration(value, slot) ? NULL : "a time above zero, such as 90, 500ms or 2m";
        break;
    case OPTION_NUMBER:
        expected = parse_number(value, slot) ? NULL : "a number that isn't negative, such as 0.01";
        break;
    case OPTION_COUNT:
        expected = parse_count(value, slot) ? NULL : "a whole number that isn't negative";
        break;
    case OPTION_SIZE:
        expected = parse_bytes(value, slot) ? NULL : "a size above zero, such as 512MiB or 40GB";
        break;
    case OPTION_CHOICE:
        *(int *)slot = find_choice(option->value, value);
        expected = *(int *)slot < 0 ? option->value : NULL;
        break;
    }
    if (expected)
        return FAIL(error, STATUS_BAD_INPUT, "", "--%s takes %s, not '%s'", option->name, expected,
                    value);
    return STATUS_OK;
}

/* `word` is --name, --name=value, -x or -xvalue. Abbreviations would break as options are added. */
static enum status find_option(const struct command *command, char *word,
                               const struct option **found, char **value, struct error *error)
{
    const bool is_long = word[1] == '-';
    const size_t length = is_long ? strcspn(word, "=") : 2;
    char name[64], remedy[128];
    snprintf(name, sizeof name, "%.*s", (int)length - 2, word + 2);
    snprintf(remedy, sizeof remedy, "see `assay %s --help`", command->name);
    *value = word[length] ? word + length + is_long : NULL;
    size_t nearest = 3;
    for (*found = command->options; (*found)->name; ++*found) {
        if (is_long ? strcmp((*found)->name, name) == 0 : (*found)->letter == word[1])
            return STATUS_OK;
        const size_t distance = edit_distance(name, (*found)->name);
        if (is_long && distance < nearest) {
            nearest = distance;
            snprintf(remedy, sizeof remedy, "did you mean --%s?", (*found)->name);
        }
    }
    return FAIL(error, STATUS_BAD_INPUT, remedy, "`assay %s` has no option %.*s", command->name,
                (int)length, word);
}

static enum status parse_option(const struct command *command, char ***words, void *settings,
                                struct error *error)
{
    const struct option *option;
    char *value;
    if (find_option(command, **words, &option, &value, error))
        return error_status(error);
    if (option->kind == OPTION_FLAG && value)
        return FAIL(error, STATUS_BAD_INPUT, "", "--%s takes no value", option->name);
    if (option->kind != OPTION_FLAG) {
        value = value || !(*words)[1] ? value : *++*words;
        if (!value || !*value || strcmp(value, "--") == 0)
            return FAIL(error, STATUS_BAD_INPUT, "", "--%s needs a value: --%s %s", option->name,
                        option->name, option->value);
    }
    return store(option, value, (char *)settings + option->offset, error);
}

static enum status parse(const struct command *command, char **words, void *settings,
                         word_list *operands, bool *wants_help, struct error *error)
{
    for (bool options_ended = false; *words; words++) {
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            options_ended |= command->takes_program;
            if (!append_word(operands, *words))
                return FAIL_NO_MEMORY(error);
        } else if (strcmp(*words, "--") == 0) {
            options_ended = true;
        } else if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            *wants_help = true;
            return STATUS_OK;
        } else if (parse_option(command, &words, settings, error)) {
            return error_status(error);
        }
    }
    if (operands->count >= command->fewest_operands && operands->count <= command->most_operands)
        return STATUS_OK;
    char usage[128];
    snprintf(usage, sizeof usage, "usage: assay %s [OPTION...] %s", command->name,
             command->operands);
    if (operands->count < command->fewest_operands)
        return FAIL(error, STATUS_BAD_INPUT, usage, "too few arguments");
    return FAIL(error, STATUS_BAD_INPUT, usage, "too many arguments: %zu, and the most is %zu",
                operands->count, command->most_operands);
}

int command_execute(const struct command *command, char **words)
{
    struct error error;
    word_list operands = {0};
    bool wants_help = false;
    char *settings = calloc(1, command->settings_size);
    if (!settings || !ARRAY_GROW(operands, 1)) {
        free(settings);
        (void)FAIL_NO_MEMORY(&error);
        return print_error(&error);
    }
    operands.count = 0;
    int status;
    if (parse(command, words, settings, &operands, &wants_help, &error))
        status = print_error(&error);
    else
        status = wants_help ? print_help(command) : command->run(settings, operands.items);
    for (const struct option *option = command->options; option->name; option++) {
        if (option->kind == OPTION_LIST)
            ARRAY_FREE(*(word_list *)(settings + option->offset));
    }
    ARRAY_FREE(operands);
    free(settings);
    return status;
}
