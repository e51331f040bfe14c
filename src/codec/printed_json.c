#include "codec/printed_json.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* An object that is never closed is read to the end of the output, so only a few may be. */
enum { MOST_UNCLOSED = 8 };

/* What to put in quotes in place of a word that JSON lacks, or NULL. */
static const char *as_string(const char *word)
{
    const char *magnitude = word + (*word == '-');
    if (strcasecmp(magnitude, "nan") == 0)
        return "NaN";
    if (strcasecmp(magnitude, "inf") == 0 || strcasecmp(magnitude, "infinity") == 0)
        return *word == '-' ? "-Infinity" : "Infinity";
    char *end;
    errno = 0;
    strtoll(word, &end, 10);
    return errno == ERANGE && !*end ? word : NULL;
}

static size_t word_length(const char *next, const char *end)
{
    size_t length = 0;
    while (next + length < end && next[length] &&
           (isalnum((unsigned char)next[length]) || strchr("+-.", next[length])))
        length++;
    return length;
}

static size_t string_length(const char *quote, const char *end)
{
    size_t length = 1;
    while (quote + length < end && quote[length] != '"')
        length += quote[length] == '\\' && quote + length + 1 < end ? 2 : 1;
    return length + (quote + length < end);
}

/* Copies one object as strict JSON. Gives the place after it, or NULL if it isn't closed. */
static const char *copy_object(const char *next, const char *end, struct text *out)
{
    struct text word = {0};
    long depth = 0;
    text_truncate(out, 0);
    do {
        size_t length = word_length(next, end);
        text_truncate(&word, 0);
        text_append(&word, next, length);
        const char *string = length ? as_string(text_string(&word)) : NULL;
        length = length ? length : *next == '"' ? string_length(next, end) : 1;
        if (string)
            text_printf(out, "\"%s\"", string);
        else
            text_append(out, next, length);
        depth += (*next == '{') - (*next == '}');
        next += length;
    } while (depth && next < end);
    text_free(&word);
    return depth ? NULL : next;
}

/* A later value that can't be read must not leave an earlier one standing in for it. */
static void forget_keys_in(const char *next, const char *end, json_t *merged)
{
    while (next < end && (next = memchr(next, '"', (size_t)(end - next)))) {
        const size_t length = string_length(next, end);
        json_t *key = json_loadb(next, length, JSON_DECODE_ANY, NULL);
        if (key)
            json_object_del(merged, json_string_value(key));
        json_decref(key);
        next += length;
    }
}

static const char *next_line(const char *next, const char *end)
{
    while (next < end && *next != '\n' && *next != '\r')
        next++;
    return next + (next < end);
}

/* Processes that share their output may print two objects before either's end of line. */
static const char *next_start(const char *after, const char *end)
{
    while (after < end && (*after == ' ' || *after == '\t'))
        after++;
    return after < end && *after == '{' ? after : next_line(after, end);
}

json_t *printed_json(const char *output, size_t size)
{
    const char *end = output + size, *line = output, *line_end = output;
    if (size >= 3 && memcmp(output, "\xef\xbb\xbf", 3) == 0)
        line += 3;
    json_t *merged = NULL;
    struct text strict = {0};
    for (int unclosed = 0; line < end;) {
        line_end = line < line_end ? line_end : next_line(line, end);
        if (*line != '{') {
            line = line_end;
            continue;
        }
        const char *after = copy_object(line, unclosed < MOST_UNCLOSED ? end : line_end, &strict);
        json_t *object = after ? json_loadb(text_string(&strict), strict.length, 0, NULL) : NULL;
        if (!object)
            forget_keys_in(line, after ? after : line_end, merged);
        else if (merged)
            json_object_update(merged, object);
        else
            merged = json_incref(object);
        json_decref(object);
        unclosed += !after;
        line = after ? next_start(after, end) : line_end;
    }
    text_free(&strict);
    return merged;
}
