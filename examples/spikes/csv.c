/* A CSV reader after RFC 4180, which also takes padding around cells and "#" comments. */
#include "csv.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

struct csv csv_open(const char *text, char separator)
{
    /* Room for a row as long as the text. Only the pages that a row reaches are ever touched. */
    return (struct csv){
        .separator = separator,
        .cursor = text,
        .cursor_line = 1,
        .cell_text = allocate(strlen(text) + 1, 1),
    };
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool at_row_end(const struct csv *csv)
{
    return *csv->cursor == '\n' || *csv->cursor == '\0';
}

static bool at_separator(const struct csv *csv)
{
    return csv->separator == ' ' ? is_blank(*csv->cursor) : *csv->cursor == csv->separator;
}

static void skip_padding(struct csv *csv)
{
    while (is_blank(*csv->cursor) && (csv->separator == ' ' || !at_separator(csv)))
        csv->cursor++;
}

/* Copies from after an opening quote to its partner, and returns the end of the copy. */
static char *copy_quoted(struct csv *csv, char *to)
{
    for (csv->cursor++; *csv->cursor; csv->cursor++) {
        /* A doubled quote stands for one. */
        if (*csv->cursor == '"' && *++csv->cursor != '"')
            return to;
        csv->cursor_line += *csv->cursor == '\n';
        *to++ = *csv->cursor;
    }
    csv->bad_quotes = true;
    return to;
}

/* Copies one cell to `*room`, moves that past it, and returns the cell without its padding. */
static char *read_cell(struct csv *csv, char **room)
{
    char *start = *room;
    char *end = start;
    skip_padding(csv);
    const bool quoted = *csv->cursor == '"';
    if (quoted)
        end = copy_quoted(csv, end);
    for (; !at_row_end(csv) && !at_separator(csv); csv->cursor++) {
        csv->bad_quotes |= quoted && !is_blank(*csv->cursor);
        *end++ = *csv->cursor;
    }

    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    *end = '\0';
    *room = end + 1;
    return start;
}

static void read_row(struct csv *csv)
{
    char *room = csv->cell_text;
    for (size_t column = 0;; column++) {
        if (column == csv->cell_capacity) {
            csv->cell_capacity = 2 * column + 8;
            csv->cells = reallocate(csv->cells, csv->cell_capacity, sizeof *csv->cells);
        }
        csv->cells[column] = read_cell(csv, &room);
        if (*csv->cells[column])
            csv->cell_count = column + 1;
        if (at_row_end(csv))
            return;
        csv->cursor++;
    }
}

/* "#7,#8,2" is a row about neurons #7 and #8, so a comment needs a blank after its sign. */
static bool at_comment(const struct csv *csv)
{
    return csv->cursor[0] == '#' && (csv->cursor[1] == ' ' || csv->cursor[1] == '\n');
}

bool csv_next(struct csv *csv)
{
    csv->cell_count = 0;
    csv->bad_quotes = false;
    while (csv->cell_count == 0 && *csv->cursor) {
        csv->line = csv->cursor_line;
        if (at_comment(csv))
            csv->cursor += strcspn(csv->cursor, "\n");
        else
            read_row(csv);
        if (*csv->cursor == '\n') {
            csv->cursor++;
            csv->cursor_line++;
        }
    }
    return csv->cell_count > 0;
}

const char *csv_cell(const struct csv *csv, size_t column)
{
    return column < csv->cell_count ? csv->cells[column] : "";
}

void csv_close(struct csv *csv)
{
    free(csv->cells);
    free(csv->cell_text);
}
