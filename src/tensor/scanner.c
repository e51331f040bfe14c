#include "tensor/scanner.h"

#include <inttypes.h>
#include <string.h>

#include "base/macros.h"

enum { MAX_DEPTH = 128, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00 };

void scanner_fail(struct scanner *scanner, const char *expected)
{
    if (!scanner->failed)
        error_set(scanner->error, STATUS_BAD_INPUT, REMEDY_DAMAGED,
                  "%s has a malformed header: expected %s at byte %" PRIu64, scanner->catalog->path,
                  expected, scanner->offset - scanner->buffered + scanner->next);
    scanner->failed = true;
}

static int peek_byte(struct scanner *scanner)
{
    if (!scanner->failed && scanner->next == scanner->buffered) {
        scanner->next = 0;
        scanner->buffered = MIN(sizeof scanner->buffer, scanner->end - scanner->offset);
        scanner->failed = catalog_read(scanner->catalog, scanner->offset, scanner->buffer,
                                       scanner->buffered, scanner->error) != STATUS_OK;
        scanner->offset += scanner->buffered;
    }
    return scanner->failed || !scanner->buffered ? -1 : scanner->buffer[scanner->next];
}

/* Takes the next byte if it is one of `set`, and gives its place there, or else -1. */
static int take_one_of(struct scanner *scanner, const char *set)
{
    const int byte = peek_byte(scanner);
    const char *found = byte > 0 ? strchr(set, byte) : NULL;
    scanner->next += found != NULL;
    return found ? (int)(found - set) : -1;
}

static bool take(struct scanner *scanner, char byte)
{
    const bool is_next = peek_byte(scanner) == byte;
    scanner->next += is_next;
    return is_next;
}

int scanner_peek(struct scanner *scanner)
{
    int byte;
    while ((byte = peek_byte(scanner)) == ' ' || byte == '\n' || byte == '\t' || byte == '\r')
        scanner->next++;
    return byte;
}

void scanner_expect(struct scanner *scanner, char punctuation)
{
    scanner_peek(scanner);
    if (!take(scanner, punctuation))
        scanner_fail(scanner, (char[]){'\'', punctuation, '\'', '\0'});
}

bool scanner_next_item(struct scanner *scanner, const char brackets[2], size_t *count)
{
    if (*count == 0)
        scanner_expect(scanner, brackets[0]);
    scanner_peek(scanner);
    if (take(scanner, brackets[1]))
        return false;
    if ((*count)++)
        scanner_expect(scanner, ',');
    return !scanner->failed;
}

static uint32_t hexadecimal_unit(struct scanner *scanner)
{
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        const int place = take_one_of(scanner, "0123456789abcdefABCDEF");
        if (place < 0)
            scanner_fail(scanner, "a hexadecimal digit");
        unit = unit * 16 + (uint32_t)(place < 16 ? MAX(place, 0) : place - 6);
    }
    return unit;
}

static uint32_t escaped_point(struct scanner *scanner)
{
    const int simple = take_one_of(scanner, "\"\\/bfnrt");
    if (simple >= 0)
        return (uint32_t) "\"\\/\b\f\n\r\t"[simple];
    if (!take(scanner, 'u'))
        scanner_fail(scanner, "an escape");
    const uint32_t unit = hexadecimal_unit(scanner);
    if (unit < HIGH_SURROGATE || unit > (LOW_SURROGATE | 0x3ff))
        return unit;
    const uint32_t low = take(scanner, '\\') && take(scanner, 'u') ? hexadecimal_unit(scanner) : 0;
    if ((unit & SURROGATE_MASK) != HIGH_SURROGATE || (low & SURROGATE_MASK) != LOW_SURROGATE)
        scanner_fail(scanner, "a pair of surrogates");
    return 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
}

/* Reads one character of a string into five zeroed bytes, and gives its length. */
static size_t string_character(struct scanner *scanner, char *bytes)
{
    if (take(scanner, '\\'))
        return utf8_encode(escaped_point(scanner), bytes);
    const int first = peek_byte(scanner);
    if (first < ' ') {
        scanner_fail(scanner, "the end of a string");
        return 0;
    }
    size_t length = 0, decoded;
    do
        bytes[length++] = (char)scanner->buffer[scanner->next++];
    while (first >= 0x80 && length < 4 && (peek_byte(scanner) & 0xc0) == 0x80);
    if (first >= 0x80 && (utf8_decode(bytes, &decoded) < 0 || decoded != length))
        scanner_fail(scanner, "UTF-8");
    return length;
}

bool scanner_string(struct scanner *scanner, struct text *text, size_t limit)
{
    size_t total = 0;
    text_truncate(text, 0);
    scanner_expect(scanner, '"');
    while (!scanner->failed && !take(scanner, '"')) {
        char bytes[5] = "";
        const size_t length = string_character(scanner, bytes);
        total += length;
        if (total <= limit)
            text_append(text, bytes, length);
    }
    if (text->failed && !scanner->failed)
        scanner->failed = FAIL_NO_MEMORY(scanner->error) != STATUS_OK;
    return total <= limit;
}

uint64_t scanner_count(struct scanner *scanner)
{
    const int first = scanner_peek(scanner);
    if (first < '0' || first > '9')
        scanner_fail(scanner, "a whole number that isn't negative");
    if (take(scanner, '0'))
        return 0;
    uint64_t count = 0;
    for (int digit; (digit = take_one_of(scanner, "0123456789")) >= 0;) {
        if (__builtin_mul_overflow(count, 10, &count) ||
            __builtin_add_overflow(count, digit, &count))
            count = UINT64_MAX;
    }
    return count;
}

static void skip_digits(struct scanner *scanner)
{
    if (take_one_of(scanner, "0123456789") < 0)
        scanner_fail(scanner, "a digit");
    while (take_one_of(scanner, "0123456789") >= 0)
        continue;
}

static void skip_number_or_word(struct scanner *scanner)
{
    static const char *const word_endings[] = {"rue", "alse", "ull"};
    const int word = take_one_of(scanner, "tfn");
    if (word >= 0) {
        for (const char *letter = word_endings[word]; *letter; letter++) {
            if (!take(scanner, *letter))
                scanner_fail(scanner, "a value");
        }
        return;
    }
    take(scanner, '-');
    if (!take(scanner, '0'))
        skip_digits(scanner);
    if (take(scanner, '.'))
        skip_digits(scanner);
    if (take_one_of(scanner, "eE") >= 0) {
        take_one_of(scanner, "+-");
        skip_digits(scanner);
    }
}

static void skip_nested(struct scanner *scanner, unsigned depth)
{
    struct text nothing = {0};
    const int first = scanner_peek(scanner);
    if (depth > MAX_DEPTH) {
        scanner_fail(scanner, "less nesting");
    } else if (first == '"') {
        scanner_string(scanner, &nothing, 0);
    } else if (first == '[' || first == '{') {
        for (size_t count = 0; scanner_next_item(scanner, first == '[' ? "[]" : "{}", &count);) {
            if (first == '{') {
                scanner_string(scanner, &nothing, 0);
                scanner_expect(scanner, ':');
            }
            skip_nested(scanner, depth + 1);
        }
    } else {
        skip_number_or_word(scanner);
    }
    text_free(&nothing);
}

void scanner_skip_value(struct scanner *scanner)
{
    skip_nested(scanner, 0);
}
