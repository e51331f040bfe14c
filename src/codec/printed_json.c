#include "codec/printed_json.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OBJECTS = 64 };

static bool needs_quotes(const char *word)
{
    const char *magnitude = word + (*word == '-');
    if (strcmp(magnitude, "NaN") == 0 || strcmp(magnitude, "Infinity") == 0)
        return true;
    char *end;
    errno = 0;
    strtoll(word, &end, 10);
    return errno == ERANGE && !*end;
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

/* Copies one object, up to its closing brace, as strict JSON. */
static void copy_object(const char *next, const char *end, struct text *out)
{
    struct text word = {0};
    for (int depth = 0; next < end;) {
        size_t length = word_length(next, end);
        text_truncate(&word, 0);
        text_append(&word, next, length);
        if (length && needs_quotes(text_string(&word))) {
            text_printf(out, "\"%s\"", text_string(&word));
        } else {
            length = length ? length : *next == '"' ? string_length(next, end) : 1;
            text_append(out, next, length);
        }
        depth += (*next == '{') - (*next == '}');
        next = depth ? next + length : end;
    }
    text_free(&word);
}

json_t *printed_json(const char *output, size_t size)
{
    const char *end = output + size;
    if (size >= 3 && memcmp(output, "\xef\xbb\xbf", 3) == 0)
        output += 3;
    json_t *merged = NULL;
    struct text strict = {0};
    const char *brace = end;
    for (int tries = 0;
         tries < MOST_OBJECTS && (brace = memrchr(output, '{', (size_t)(brace - output)));) {
        if (brace > output && brace[-1] != '\n' && brace[-1] != '\r')
            continue;
        tries++;
        text_truncate(&strict, 0);
        copy_object(brace, end, &strict);
        json_t *object = json_loadb(text_string(&strict), strict.length, 0, NULL);
        if (object && merged)
            json_object_update(object, merged);
        if (object) {
            json_decref(merged);
            merged = object;
        }
    }
    text_free(&strict);
    return merged;
}
