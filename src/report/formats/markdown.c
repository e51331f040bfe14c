/*
 * Whatever could be markup goes into a code span. Backslashes wouldn't do: forges look for
 * mentions, issue numbers, addresses and emoji in the rendered text, and skip only code.
 */
#include "report/formats/markdown.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "report/formats/text.h"

enum place { IN_LINE, AT_LINE_START, IN_TABLE, AS_ROW_NAME };

static bool could_be_markup(const char *words, size_t length)
{
    for (const char *next = words; next < words + length; next++) {
        const bool ends_word = !next[1] || next[1] == ' ';
        if (strchr("\\`*_[]<>&|@#$~{}", *next) || (strchr(":!", *next) && !ends_word) ||
            (*next == ':' && next > words && next[-1] == ':') ||
            strncasecmp(next, "www.", 4) == 0 || strncasecmp(next, "gh-", 3) == 0)
            return true;
    }
    return false;
}

/* A list, a rule or a heading's underline. */
static bool could_start_block(const char *line)
{
    const char after_number = line[strspn(line, "0123456789")];
    return ispunct((unsigned char)*line) || after_number == '.' || after_number == ')';
}

static void add_code(struct text *out, const char *code, size_t length, bool in_table)
{
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < length; i++) {
        run = code[i] == '`' ? run + 1 : 0;
        fence = MAX(fence, run + 1);
    }
    for (size_t i = 0; i < fence; i++)
        text_add(out, "`");
    text_add(out, fence > 1 ? " " : "");
    for (size_t i = 0; i < length; i++) {
        text_add(out, in_table && code[i] == '|' ? "\\" : "");
        text_append(out, code + i, 1);
    }
    text_add(out, fence > 1 ? " " : "");
    for (size_t i = 0; i < fence; i++)
        text_add(out, "`");
}

/* The length of the words at the start that could each be markup, and so share one span. */
static size_t code_length(const char *words)
{
    size_t length = 0;
    for (;;) {
        const size_t start = length + strspn(words + length, " ");
        const size_t word_length = strcspn(words + start, " ");
        if (!could_be_markup(words + start, word_length))
            return length;
        length = start + word_length;
    }
}

/* Reports quote their own commands in backticks. Adds one if it comes next, and gives its length.
 */
static size_t add_own_command(struct text *out, const char *words, bool in_table)
{
    const char *closing = starts_with(words, "`assay ") ? strchr(words + 1, '`') : NULL;
    const size_t stops = closing ? strspn(closing + 1, ".,;)") : 0;
    if (!closing || (closing[1 + stops] && closing[1 + stops] != ' '))
        return 0;
    add_code(out, words + 1, (size_t)(closing - words) - 1, in_table);
    text_append(out, closing + 1, stops);
    return (size_t)(closing - words) + 1 + stops;
}

/* Adds a word, or several that share a code span, and gives their length. */
static size_t add_next_words(struct text *out, const char *words, enum place place)
{
    const size_t word_length = strcspn(words, " ");
    size_t length = add_own_command(out, words, place >= IN_TABLE);
    if (length)
        return length;
    length = code_length(words);
    if (!length && place == AT_LINE_START && could_start_block(words))
        length = word_length + code_length(words + word_length);
    if (length)
        add_code(out, words, length, place >= IN_TABLE);
    else
        text_append(out, words, length = word_length);
    return length;
}

static void add_words(struct text *out, const char *string, enum place place)
{
    struct text printable = {0};
    add_printable(&printable, string + strspn(string, " "));
    const char *next = text_string(&printable);
    if (place == AS_ROW_NAME && could_be_markup(next, printable.length)) {
        add_code(out, next, printable.length, true);
        next = "";
    }
    for (; *next; place = place == AT_LINE_START ? IN_LINE : place) {
        next += add_next_words(out, next, place);
        next += strspn(next, " ");
        text_add(out, *next ? " " : "");
    }
    out->failed |= printable.failed;
    text_free(&printable);
}

/* A row without a label goes on from the one above, and so is listed under it. */
static void draw_facts(struct text *out, const struct view_block *block)
{
    bool under_label = false;
    text_add(out, "\n");
    ARRAY_EACH(row, block->rows) {
        const char *label = row->cells.items[0];
        const bool labelled = label[strspn(label, " ")] != '\0';
        text_add(out, labelled ? "- **" : under_label ? "  - " : "- ");
        under_label |= labelled;
        add_words(out, label, IN_LINE);
        text_add(out, labelled ? ":** " : "");
        add_words(out, row->cells.items[1], labelled ? IN_LINE : AT_LINE_START);
        text_add(out, "\n");
    }
}

static void draw_row(struct text *out, const struct view_row *row, size_t columns)
{
    /* The indent of a name says what it is part of, and plain spaces would be dropped. */
    text_add(out, "| ");
    for (const char *next = row->cells.count ? row->cells.items[0] : ""; *next == ' '; next++)
        text_add(out, "&ensp;");
    for (size_t i = 0; i < columns; i++) {
        text_add(out, i ? " | " : "");
        add_words(out, i < row->cells.count ? row->cells.items[i] : "",
                  i || row->cells.count == 1 ? IN_TABLE : AS_ROW_NAME);
    }
    text_add(out, " |\n");
}

/* A cell can't span columns, so a remark stays in the first, under its row. */
static void draw_table(struct text *out, const struct view_block *block)
{
    size_t columns = 0;
    ARRAY_EACH(row, block->rows)
        columns = MAX(columns, row->cells.count);
    text_add(out, "\n");
    draw_row(out, block->rows.items, columns);
    for (size_t i = 0; i < columns; i++)
        text_add(out, i ? "--:|" : "|:--|");
    text_add(out, "\n");
    for (size_t i = 1; i < block->rows.count; i++) {
        if (block->rows.items[i].cells.count)
            draw_row(out, &block->rows.items[i], columns);
    }
}

void render_markdown(const struct view *view, struct text *out)
{
    static const char *const signs[] = {"", "✅ ", "⚠️ ", "❌ "};
    out->failed |= view->failed || view->title.failed;
    if (out->failed)
        return;
    text_add(out, "### ");
    if (view->verdict && *view->verdict) {
        text_add(out, signs[view->tone]);
        add_words(out, view->verdict, IN_LINE);
        text_add(out, " · ");
    }
    add_words(out, text_string(&view->title), IN_LINE);
    text_add(out, "\n");

    ARRAY_EACH(block, view->blocks) {
        if (!block->rows.count)
            continue;
        if (*block->heading) {
            text_add(out, "\n#### ");
            add_words(out, block->heading, IN_LINE);
            text_add(out, "\n");
        }
        if (block->kind == BLOCK_FACTS)
            draw_facts(out, block);
        else if (block->kind == BLOCK_TABLE)
            draw_table(out, block);
    }
}
