/* Splits delimited text into rows of cells, minding quotes, padding, comments and blank rows. */
#ifndef SPIKES_CSV_H
#define SPIKES_CSV_H

#include <stdbool.h>
#include <stddef.h>

struct csv {
    /* The current row. It ends at its last cell that isn't empty. */
    size_t line;
    size_t cell_count;
    bool bad_quotes;

    /* The rest is private. */
    char separator;
    const char *cursor;
    size_t cursor_line;
    char *cell_text;
    char **cells;
    size_t cell_capacity;
};

/* `text` must outlive the reader. A space as the separator stands for any run of blanks. */
struct csv csv_open(const char *text, char separator);

/* Moves to the next row that holds something. Returns false at the end. */
bool csv_next(struct csv *csv);

/* Returns a cell of the current row without its quotes and padding, or "" if there is none. */
const char *csv_cell(const struct csv *csv, size_t column);

void csv_close(struct csv *csv);

#endif
