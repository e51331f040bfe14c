#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static bool reserve(struct text *text, size_t extra)
{
    if (!text->failed && text->length + extra >= text->capacity) {
        const size_t capacity = (text->length + extra + 32) * 2;
        char *bytes = realloc(text->bytes, capacity);
        text->failed = !bytes;
        if (bytes) {
            text->bytes = bytes;
            text->capacity = capacity;
        }
    }
    return !text->failed && text->bytes;
}

void text_append(struct text *text, const char *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    char *formatted;
    const int length = vasprintf(&formatted, format, arguments);
    if (length < 0) {
        text->failed = true;
        return;
    }
    text_append(text, formatted, (size_t)length);
    free(formatted);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_join(struct text *text, const char *separator, const char *format, ...)
{
    if (text->length)
        text_add(text, separator);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_add_shell_word(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    if (*word && !word[strspn(word, plain)]) {
        text_add(text, word);
        return;
    }
    text_add(text, "'");
    for (; *word; word++) {
        if (*word == '\'')
            text_add(text, "'\\''");
        else
            text_append(text, word, 1);
    }
    text_add(text, "'");
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->bytes[length] = '\0';
    }
}

const char *text_string(const struct text *text)
{
    return text->length ? text->bytes : "";
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}

char *string_printf(const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : string;
}

bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *string, const char *suffix)
{
    const size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(string + length - suffix_length, suffix) == 0;
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int32_t utf8_decode(const char *bytes, size_t *size)
{
    static const int32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *in = (const unsigned char *)bytes;
    *size = 1;
    if (in[0] < 0x80)
        return in[0];
    if (in[0] < 0xc0 || in[0] > 0xf4)
        return -1;
    const size_t length = in[0] < 0xe0 ? 2 : in[0] < 0xf0 ? 3 : 4;
    int32_t point = in[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return -1;
        point = point << 6 | (in[i] & 0x3f);
    }
    if (point < smallest[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return -1;
    *size = length;
    return point;
}

size_t utf8_encode(uint32_t point, char *bytes)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    const size_t length = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(lead[length] | point);
    return length;
}

size_t utf8_prefix(const char *string, size_t limit)
{
    size_t length = strnlen(string, limit);
    for (int i = 0; i < 3 && length && (string[length] & 0xc0) == 0x80; i++)
        length--;
    return length;
}

void text_add_utf8(struct text *text, const char *string)
{
    for (size_t size; *string; string += size) {
        if (utf8_decode(string, &size) < 0)
            text_printf(text, "\\x%02x", (unsigned char)*string);
        else
            text_append(text, string, size);
    }
}

size_t edit_distance(const char *a, const char *b)
{
    size_t row[64];
    const size_t width = strnlen(b, LENGTH(row) - 1);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            const size_t replace = diagonal + (*a != b[j - 1]), skip = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replace, skip);
        }
    }
    return row[width];
}
