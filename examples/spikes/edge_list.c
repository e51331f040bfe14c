/*
 * Reads an edge list: finds the table in the text, then takes an edge from each of its rows.
 * Where a file could mean two things it stops, because a misread network still simulates happily.
 */
#include "edge_list.h"

#include "csv.h"
#include "names.h"
#include "number.h"
#include "support.h"
#include "text.h"

#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ",;\t| "
#define NO_COLUMN SIZE_MAX

enum { MAX_TITLE_ROWS = 50 };

enum role { PRE, POST, SYNAPSES, ROLE_COUNT };

/* What each column may be called, in lower case and with only its letters and digits. */
static const char *const headings[ROLE_COUNT][10] = {
    [PRE] = {"pre", "presynaptic", "preid", "prerootid", "bodyidpre", "source", "src", "from"},
    [POST] = {"post", "postsynaptic", "postid", "postrootid", "bodyidpost", "target", "dst", "to"},
    [SYNAPSES] = {"synapses", "synapsecount", "syncount", "count", "weight"},
};

struct table {
    const char *path;
    struct csv csv;
    bool has_header;
    size_t width;
    size_t columns[ROLE_COUNT];
};

__attribute__((format(printf, 2, 3))) static _Noreturn void reject(const struct table *table,
                                                                   const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    errx(EXIT_BAD_INPUT, "%s, line %zu: %s", table->path, table->csv.line, message);
}

/* Finding the table */

static bool spells(const char *cell, const char *heading)
{
    for (const unsigned char *c = (const unsigned char *)cell; *c; c++) {
        if (isalnum(*c) && tolower(*c) != *heading++)
            return false;
    }
    return *heading == '\0';
}

/* Returns the first column from `start` on whose heading gives it this role. */
static size_t find_column(const struct csv *csv, enum role role, size_t start)
{
    for (size_t column = start; column < csv->cell_count; column++) {
        for (const char *const *heading = headings[role]; *heading; heading++) {
            if (spells(csv_cell(csv, column), *heading))
                return column;
        }
    }
    return NO_COLUMN;
}

static bool names_both_ends(const struct csv *csv)
{
    return find_column(csv, PRE, 0) != NO_COLUMN && find_column(csv, POST, 0) != NO_COLUMN;
}

/* Two columns are an unweighted list. With more, an unknown heading may hide the weights. */
static bool is_full_header(const struct csv *csv)
{
    return names_both_ends(csv) &&
           (csv->cell_count == 2 || find_column(csv, SYNAPSES, 0) != NO_COLUMN);
}

static bool is_edge(const struct csv *csv)
{
    return number_like(csv_cell(csv, SYNAPSES));
}

/* Tries each separator on the first `rows` rows, and stays on the first row that `fits`. */
static bool find_row(struct table *table, const char *text, int rows,
                     bool (*fits)(const struct csv *))
{
    for (const char *separator = SEPARATORS; *separator; separator++) {
        table->csv = csv_open(text, *separator);
        for (int row = 0; row < rows && csv_next(&table->csv); row++) {
            if (fits(&table->csv))
                return true;
        }
        csv_close(&table->csv);
    }
    return false;
}

static void take_columns_from_header(struct table *table)
{
    const struct csv *csv = &table->csv;
    for (enum role role = PRE; role < ROLE_COUNT; role++) {
        const size_t column = find_column(csv, role, 0);
        const size_t rival = column == NO_COLUMN ? NO_COLUMN : find_column(csv, role, column + 1);
        if (rival != NO_COLUMN)
            reject(table, "both '%s' and '%s' could be the %s column; rename one",
                   csv_cell(csv, column), csv_cell(csv, rival), headings[role][0]);
        table->columns[role] = column;
    }
}

static void take_columns_in_order(struct table *table)
{
    for (size_t column = ROLE_COUNT; column < table->csv.cell_count; column++) {
        if (number_like(csv_cell(&table->csv, column)))
            reject(table, "more than one column could hold the synapses; add a header that names "
                          "pre, post and synapses");
    }
    for (enum role role = PRE; role < ROLE_COUNT; role++)
        table->columns[role] = role;
}

static _Noreturn void reject_layout(struct table *table, const char *text)
{
    if (find_row(table, text, MAX_TITLE_ROWS + 1, names_both_ends))
        reject(table, "no column is known to hold the synapses; name one 'synapses', or keep only "
                      "pre and post for one synapse an edge");
    table->csv = csv_open(text, *SEPARATORS);
    if (!csv_next(&table->csv))
        errx(EXIT_BAD_INPUT, "%s: the file is empty; give it rows of pre, post, synapses",
             table->path);
    reject(table, "this is neither a known header nor an edge, and no header follows; start the "
                  "table with the header pre,post,synapses");
}

/* Leaves the table on its header, or on its first edge if it has none. */
static struct table open_table(const char *path, const char *text)
{
    struct table table = {.path = path};
    table.has_header = find_row(&table, text, MAX_TITLE_ROWS + 1, is_full_header);
    if (table.has_header)
        take_columns_from_header(&table);
    else if (find_row(&table, text, 1, is_edge))
        take_columns_in_order(&table);
    else
        reject_layout(&table, text);
    table.width = table.csv.cell_count;
    return table;
}

/* Reading its rows */

/* What spreadsheets and data frames write where they have no value. */
static bool is_missing(const char *cell)
{
    static const char *const placeholders[] = {
        "", "na", "n/a", "nan", "inf", "null", "#n/a", "#ref!", "#value!", "#div/0!", "#name?"};
    for (size_t i = 0; i < sizeof placeholders / sizeof *placeholders; i++) {
        if (strcasecmp(cell, placeholders[i]) == 0)
            return true;
    }
    return false;
}

static const char *required_cell(const struct table *table, enum role role)
{
    const char *cell = csv_cell(&table->csv, table->columns[role]);
    if (is_missing(cell))
        reject(table, "there is no '%s' value in column %zu; fill it in, or remove the row",
               headings[role][0], table->columns[role] + 1);
    return cell;
}

static int32_t read_synapses(const struct table *table)
{
    if (table->columns[SYNAPSES] == NO_COLUMN)
        return 1;
    const char *cell = required_cell(table, SYNAPSES);
    long long synapses;
    if (!number_parse_whole(cell, &synapses))
        reject(table,
               "'%.40s' is not a count of synapses; write a whole number, such as 1200 or -3",
               cell);
    if (number_may_be_thousands(cell))
        reject(table, "'%.40s' could mean %lld or %lld000; write it with digits only", cell,
               synapses, synapses);
    if (llabs(synapses) > INT32_MAX)
        reject(table, "%.40s synapses are too many; check the order of the columns", cell);
    return synapses;
}

static uint32_t read_neuron(const struct table *table, enum role role, struct names *names)
{
    const char *cell = required_cell(table, role);
    if (strchr(cell, '\n'))
        reject(table, "a name runs over several lines; close its quote on this one");
    if (number_may_be_rounded(cell))
        reject(table, "the name '%.40s' looks like a rounded number; export names as text", cell);

    /* Data frames write an id as 29.0 in one column while it stays 29 in the other. */
    long long id;
    if (!strpbrk(cell, ".,") || !number_parse_whole(cell, &id))
        return names_number(names, cell);
    char digits[32];
    snprintf(digits, sizeof digits, "%lld", id);
    return names_number(names, digits);
}

static void check_row(const struct table *table)
{
    if (table->csv.bad_quotes)
        reject(table, "a quote is not closed, or has text after it; close it at the end of the "
                      "cell, and double any quote inside");
    if (table->csv.cell_count > table->width)
        reject(table,
               "this row has %zu cells, but the table has %zu columns; give every column a "
               "heading, and quote any cell that holds the separator",
               table->csv.cell_count, table->width);
}

static struct network read_rows(struct table *table)
{
    struct names names = {0};
    uint32_t *sources = NULL;
    struct edge *edges = NULL;
    size_t count = 0;
    size_t capacity = 0;
    do {
        check_row(table);
        if (count == capacity) {
            capacity = 2 * capacity + 1024;
            sources = reallocate(sources, capacity, sizeof *sources);
            edges = reallocate(edges, capacity, sizeof *edges);
        }
        sources[count] = read_neuron(table, PRE, &names);
        edges[count].target = read_neuron(table, POST, &names);
        edges[count].synapses = read_synapses(table);
        if (++count > MAX_EDGES || names.count > MAX_NEURONS)
            reject(table, "the limit is %d neurons and %d edges; use part of the network",
                   MAX_NEURONS, MAX_EDGES);
    } while (csv_next(&table->csv));

    const struct network network = network_from_edges(names.count, count, sources, edges);
    free(edges);
    free(sources);
    names_free(&names);
    return network;
}

struct network edge_list_read(const char *path)
{
    char *text = text_read(path);
    struct table table = open_table(path, text);
    if (table.has_header && !csv_next(&table.csv))
        reject(&table, "no edges follow the header; add a row for each");
    const struct network network = read_rows(&table);
    csv_close(&table.csv);
    free(text);
    return network;
}
