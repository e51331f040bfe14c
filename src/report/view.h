/* A view: what a report says, apart from how any format draws it. Cells are plain text. */
#ifndef ASSAY_REPORT_VIEW_H
#define ASSAY_REPORT_VIEW_H

#include "base/array.h"
#include "base/text.h"

enum tone { TONE_PLAIN, TONE_GOOD, TONE_DOUBTFUL, TONE_BAD };

enum block_kind {
    BLOCK_FACTS, /* each row is a label and a sentence */
    BLOCK_TABLE, /* the first row heads the columns; the first column names, the rest are numbers */
};

struct view_row {
    ARRAY(char *) cells;
};

struct view_block {
    enum block_kind kind;
    char *heading; /* may be empty */
    ARRAY(struct view_row) rows;
};

/* All zeros is an empty view. If memory runs out, `failed` is set and nothing more is added. */
struct view {
    struct text title;
    const char *verdict;
    enum tone tone;
    ARRAY(struct view_block) blocks;
    bool failed;
};

/* Each adds to the latest block or row. A block without rows is not shown. */
PRINTF_LIKE(3, 4)
void view_block(struct view *view, enum block_kind kind, const char *heading, ...);
void view_row(struct view *view);
PRINTF_LIKE(2, 3) void view_cell(struct view *view, const char *format, ...);
PRINTF_LIKE(3, 4) void view_fact(struct view *view, const char *label, const char *format, ...);

/* Adds a fact unless the text is empty, and empties the text for the next one. */
void view_take_fact(struct view *view, const char *label, struct text *text);

void view_free(struct view *view);

#endif
