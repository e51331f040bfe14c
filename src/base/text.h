/* Strings: a buffer that grows, and small questions about text. */
#ifndef ASSAY_BASE_TEXT_H
#define ASSAY_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* All zeros is an empty buffer. If memory runs out, `failed` is set and appends do nothing. */
struct text {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void text_append(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
PRINTF_LIKE(2, 3) void text_printf(struct text *text, const char *format, ...);
PRINTF_LIKE(2, 0) void text_vprintf(struct text *text, const char *format, va_list arguments);

/* Adds `separator` unless the buffer is empty, and then the formatted text. */
PRINTF_LIKE(3, 4) void text_join(struct text *text, const char *separator, const char *format, ...);

/* Adds one word of a command, quoted if a shell would need that. */
void text_add_shell_word(struct text *text, const char *word);

void text_truncate(struct text *text, size_t length);
const char *text_string(const struct text *text); /* never NULL */
void text_free(struct text *text);

/* A new string that the caller frees, or NULL if memory ran out. */
PRINTF_LIKE(1, 2) char *string_printf(const char *format, ...);

bool starts_with(const char *string, const char *prefix);
bool ends_with(const char *string, const char *suffix);
const char *base_name(const char *path);

/* The code point at `bytes` and its length in `*size`; -1 and a length of 1 for a bad byte. */
int32_t utf8_decode(const char *bytes, size_t *size);

/* Writes a code point's one to four bytes, and gives how many. */
size_t utf8_encode(uint32_t point, char *bytes);

/* The longest length up to `limit` that doesn't split a character of `string`. */
size_t utf8_prefix(const char *string, size_t limit);

/* Adds `string` as valid UTF-8, with each bad byte spelt \xNN so that nothing is lost. */
void text_add_utf8(struct text *text, const char *string);

/* The number of single-character edits between two short words, for "did you mean". */
size_t edit_distance(const char *a, const char *b);

#endif
