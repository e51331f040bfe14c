#include "supervise/command_line.h"

#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define BLANKS " \t"
#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool is_assignment(const char *word)
{
    return strspn(word, NAME_START) && word[strspn(word, NAME_START "0123456789")] == '=';
}

static bool is_shell_word(const char *word)
{
    static const char *const words[] = {":",       ".",      "!",     "{",     "cd",
                                        "command", "eval",   "exec",  "exit",  "export",
                                        "set",     "ulimit", "umask", "unset", "wait"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (strcmp(word, words[i]) == 0)
            return true;
    }
    return false;
}

/* Gives the place after the word, or NULL if a quote is left open. */
static const char *read_word(const char *next, struct text *word, bool *needs_shell)
{
    char quote = '\0';
    *needs_shell |= *next == '#';
    for (const char *start = next; *next && (quote || !strchr(BLANKS, *next)); next++) {
        if (*next == quote || (!quote && strchr("'\"", *next))) {
            quote = quote ? '\0' : *next;
            continue;
        }
        const bool escape =
            *next == '\\' && next[1] && (!quote || (quote == '"' && strchr("$`\"\\\n", next[1])));
        next += escape;
        if (escape)
            *needs_shell |= *next == '\n';
        else if (quote != '\'')
            *needs_shell |= strchr(quote ? "$`" : "$`|&;<>()*?[\n", *next) ||
                            (!quote && *next == '~' && (next == start || strchr("=:", next[-1])));
        text_append(word, next, 1);
    }
    return quote ? NULL : next;
}

enum status command_line_parse(const char *text, struct command_line *line, struct error *error)
{
    *line = (struct command_line){0};
    for (const char *next = text; *(next += strspn(next, BLANKS));) {
        struct text word = {0};
        line->assignments += line->assignments == line->words.count && is_assignment(next);
        next = read_word(next, &word, &line->needs_shell);
        char *copy = word.failed ? NULL : strdup(text_string(&word));
        text_free(&word);
        if (!copy || !ARRAY_APPEND(line->words, copy)) {
            free(copy);
            return FAIL_NO_MEMORY(error);
        }
        if (!next && !line->needs_shell)
            return FAIL(error, STATUS_BAD_INPUT, "close it", "a quote is left open in: %s", text);
        if (!next)
            break;
    }
    if (line->assignments == line->words.count && !line->needs_shell)
        return FAIL(error, STATUS_BAD_INPUT, "give each command as one quoted argument",
                    "'%s' names no program", text);
    if (!ARRAY_GROW(line->words, line->words.count + 1))
        return FAIL_NO_MEMORY(error);
    const char *program = line->words.items[line->assignments];
    line->needs_shell |= program && is_shell_word(program);
    return STATUS_OK;
}

void command_line_free(struct command_line *line)
{
    ARRAY_EACH(word, line->words)
        free(*word);
    ARRAY_FREE(line->words);
}
