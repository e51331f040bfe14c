/* Turns a file into one plain string, so that the CSV reader need not know about encodings. */
#include "text.h"

#include "support.h"

#include <err.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* There is always room for a terminator after `size` bytes. */
struct buffer {
    char *bytes;
    size_t size;
};

/* Never seeks, so that pipes work too. */
static struct buffer read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        err(EXIT_BAD_INPUT, "cannot open %s", path);
    struct buffer buffer = {0};
    for (size_t capacity = 1 << 16; !buffer.bytes || !feof(file); capacity *= 2) {
        buffer.bytes = reallocate(buffer.bytes, capacity + 1, 1);
        buffer.size += fread(buffer.bytes + buffer.size, 1, capacity - buffer.size, file);
        if (ferror(file))
            err(EXIT_BAD_INPUT, "cannot read %s", path);
    }
    fclose(file);
    return buffer;
}

/* Returns NULL for encodings that extend ASCII. Names are only compared, so those can stay. */
static const char *wide_encoding(struct buffer buffer)
{
    if (buffer.size < 4)
        return NULL;
    const char *head = buffer.bytes;
    if (memcmp(head, "\xff\xfe\0\0", 4) == 0 || memcmp(head, "\0\0\xfe\xff", 4) == 0)
        return "UTF-32";
    if (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0)
        return "UTF-16";
    /* Without a byte-order mark, the zero halves of ASCII characters give UTF-16 away. */
    if (head[0] && !head[1] && head[2] && !head[3])
        return "UTF-16LE";
    if (!head[0] && head[1] && !head[2] && head[3])
        return "UTF-16BE";
    return NULL;
}

static struct buffer convert_to_utf8(const char *path, struct buffer wide, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        errx(EXIT_BAD_INPUT, "%s: this system cannot decode %s; save it as UTF-8", path, encoding);

    /* Two bytes become three at most. */
    size_t room = 2 * wide.size;
    char *start = allocate(room + 1, 1);
    char *end = start;
    if (iconv(converter, &wide.bytes, &wide.size, &end, &room) == (size_t)-1)
        errx(EXIT_BAD_INPUT, "%s: its %s is damaged or cut short; save it again as UTF-8", path,
             encoding);
    iconv_close(converter);
    return (struct buffer){start, end - start};
}

static bool skip(const char **cursor, const char *prefix)
{
    if (**cursor != *prefix || strncmp(*cursor, prefix, strlen(prefix)) != 0)
        return false;
    *cursor += strlen(prefix);
    return true;
}

/* Evens out what can't be seen in an editor: line ends, no-break spaces and invisible marks. */
static void normalise(char *text)
{
    const char *from = text;
    char *to = text;
    while (*from) {
        if (skip(&from, "\r\r\n") || skip(&from, "\r\n") || skip(&from, "\r"))
            *to++ = '\n';
        else if (skip(&from, "\u00a0"))
            *to++ = ' ';
        else if (!skip(&from, "\ufeff") && !skip(&from, "\u200b") && !skip(&from, "\x1a"))
            *to++ = *from++;
    }
    *to = '\0';
}

char *text_read(const char *path)
{
    struct buffer buffer = read_file(path);
    const char *encoding = wide_encoding(buffer);
    if (encoding) {
        const struct buffer wide = buffer;
        buffer = convert_to_utf8(path, wide, encoding);
        free(wide.bytes);
    }
    if (memchr(buffer.bytes, '\0', buffer.size))
        errx(EXIT_BAD_INPUT, "%s: this is not text; unpack it, or export it as CSV", path);
    buffer.bytes[buffer.size] = '\0';
    normalise(buffer.bytes);
    return buffer.bytes;
}
