#include "codec/expression.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

enum { MOST_DEPTH = 64 };

#define REMEDY_SYNTAX "use whole numbers, names, + - * / %, parentheses, ceil(a, b), min and max"

struct parser {
    const char *text, *at;
    const struct names *names;
    unsigned depth;
    bool dropped_remainder;
    struct error *error;
};

/* The last is the division that rounds up. */
static const struct {
    const char *name;
    char operation;
} functions[] = {{"min", '<'}, {"max", '>'}, {"ceil", '^'}};

size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

enum status split_assignment(char *text, const char *example, char **name, char **rest,
                             struct error *error)
{
    char remedy[sizeof error->remedy];
    snprintf(remedy, sizeof remedy, "write it like '%s'", example);
    char *equals = strchr(text, '=');
    if (!equals)
        return FAIL(error, STATUS_BAD_INPUT, remedy, "'%.200s' has no '='", text);
    *equals = '\0';
    *name = typed_trim(text);
    *rest = typed_trim(equals + 1);
    if (!**name || name_length(*name) != strlen(*name) || strlen(*name) >= NAME_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, remedy,
                    "'%.200s' isn't a name: up to %d letters, digits and _, with no digit first",
                    *name, NAME_BYTES - 1);
    return STATUS_OK;
}

struct definition *names_find(const struct names *names, const char *name)
{
    ARRAY_EACH(definition, names->definitions) {
        if (strcmp(definition->name, name) == 0)
            return definition;
    }
    return NULL;
}

enum status names_define(struct names *names, const char *name, int64_t value, struct error *error)
{
    struct definition *definition = names_find(names, name);
    if (!definition && names->definitions.count == NAMES_MOST)
        return FAIL(error, STATUS_BAD_INPUT, "define fewer", "there are more than %d names",
                    NAMES_MOST);
    if (!definition && !(definition = ARRAY_PUSH(names->definitions)))
        return FAIL_NO_MEMORY(error);
    snprintf(definition->name, sizeof definition->name, "%s", name);
    definition->value = value;
    return STATUS_OK;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static bool take(struct parser *parser, char wanted)
{
    const bool is_there = peek(parser) == wanted;
    parser->at += is_there;
    return is_there;
}

static enum status fail_syntax(struct parser *parser, const char *wanted)
{
    if (!peek(parser))
        return FAIL(parser->error, STATUS_BAD_INPUT, REMEDY_SYNTAX,
                    "'%.200s' ends where %s belongs", parser->text, wanted);
    return FAIL(parser->error, STATUS_BAD_INPUT, REMEDY_SYNTAX,
                "'%.200s' has '%.40s' where %s belongs", parser->text, parser->at, wanted);
}

static enum status fail_overflow(const struct parser *parser)
{
    return FAIL(parser->error, STATUS_BAD_INPUT, "check its numbers and what its names stand for",
                "'%.200s' overflows 64 bits", parser->text);
}

static enum status apply(struct parser *parser, char operation, int64_t *left, int64_t right)
{
    bool overflows = false;
    if (operation == '+') {
        overflows = __builtin_add_overflow(*left, right, left);
    } else if (operation == '-') {
        overflows = __builtin_sub_overflow(*left, right, left);
    } else if (operation == '*') {
        overflows = __builtin_mul_overflow(*left, right, left);
    } else if (operation == '<' || operation == '>') {
        *left = operation == '<' ? MIN(*left, right) : MAX(*left, right);
    } else if (right == 0) {
        return FAIL(parser->error, STATUS_BAD_INPUT, "check what its names stand for",
                    "'%.200s' divides by zero", parser->text);
    } else if (*left == INT64_MIN && right == -1) {
        overflows = true;
    } else {
        const int64_t remainder = *left % right;
        const bool rounds_up = operation == '^' && remainder && (remainder > 0) == (right > 0);
        parser->dropped_remainder |= operation == '/' && remainder;
        *left = operation == '%' ? remainder : *left / right + rounds_up;
    }
    return overflows ? fail_overflow(parser) : STATUS_OK;
}

static enum status take_sum(struct parser *parser, int64_t *value);

static enum status take_operands(struct parser *parser, char operation, int64_t *value)
{
    if (take_sum(parser, value))
        return error_status(parser->error);
    if (!take(parser, ','))
        return fail_syntax(parser, "a comma");
    do {
        int64_t next;
        if (take_sum(parser, &next) || apply(parser, operation, value, next))
            return error_status(parser->error);
    } while (operation != '^' && take(parser, ','));
    return take(parser, ')') ? STATUS_OK : fail_syntax(parser, "')'");
}

static enum status resolve(const struct parser *parser, const char *name, const char *operand,
                           int64_t *value)
{
    const struct names *names = parser->names;
    const struct definition *defined = operand ? NULL : names_find(names, name);
    struct suggestion suggestion = {.word = name};
    bool is_known = defined;
    *value = defined ? defined->value : 0;
    if (!is_known && names->resolve &&
        names->resolve(names->self, operand, &suggestion, &is_known, value, parser->error))
        return error_status(parser->error);
    if (is_known)
        return STATUS_OK;
    for (size_t i = 0; i < (operand ? LENGTH(functions) : names->definitions.count); i++)
        suggestion_offer(&suggestion,
                         operand ? functions[i].name : names->definitions.items[i].name);
    return FAIL(parser->error, STATUS_BAD_INPUT,
                suggestion_or(&suggestion, operand ? REMEDY_SYNTAX : "define it first with `let`"),
                "there is no %s '%s'", operand ? "function" : "name", name);
}

static enum status take_name(struct parser *parser, int64_t *value)
{
    char name[NAME_BYTES + 1], operand[2 * NAME_BYTES];
    const size_t length = name_length(parser->at);
    snprintf(name, sizeof name, "%.*s", (int)MIN(length, NAME_BYTES), parser->at);
    parser->at += length;
    if (!take(parser, '('))
        return resolve(parser, name, NULL, value);
    for (size_t i = 0; i < LENGTH(functions); i++) {
        if (strcmp(name, functions[i].name) == 0)
            return take_operands(parser, functions[i].operation, value);
    }
    const size_t inside = MIN(strcspn(parser->at, ")"), sizeof operand - 1);
    snprintf(operand, sizeof operand, "%.*s", (int)inside, parser->at);
    parser->at += inside;
    return take(parser, ')') ? resolve(parser, name, typed_trim(operand), value)
                             : fail_syntax(parser, "')'");
}

static enum status take_factor(struct parser *parser, int64_t *value)
{
    const char first = peek(parser);
    *value = 0;
    if (name_length(parser->at))
        return take_name(parser, value);
    if (take(parser, '('))
        return take_sum(parser, value) ? error_status(parser->error)
               : take(parser, ')')     ? STATUS_OK
                                       : fail_syntax(parser, "')'");
    if (!isdigit((unsigned char)first))
        return fail_syntax(parser, "a number or a name");
    /* 010 is ten: no one who types a shape means octal. */
    char *end;
    errno = 0;
    *value = strtoll(parser->at, &end, strncasecmp(parser->at, "0x", 2) == 0 ? 16 : 10);
    parser->at = end;
    return errno ? fail_overflow(parser) : STATUS_OK;
}

static enum status take_signed(struct parser *parser, int64_t *value)
{
    const bool is_negative = take(parser, '-');
    if (!is_negative)
        take(parser, '+');
    return take_factor(parser, value) ? error_status(parser->error)
                                      : apply(parser, '*', value, is_negative ? -1 : 1);
}

static enum status take_series(struct parser *parser, const char *operations,
                               enum status (*take_term)(struct parser *, int64_t *), int64_t *value)
{
    if (take_term(parser, value))
        return error_status(parser->error);
    while (peek(parser) && strchr(operations, *parser->at)) {
        const char operation = *parser->at++;
        int64_t term;
        if (take_term(parser, &term) || apply(parser, operation, value, term))
            return error_status(parser->error);
    }
    return STATUS_OK;
}

static enum status take_product(struct parser *parser, int64_t *value)
{
    return take_series(parser, "*/%", take_signed, value);
}

static enum status take_sum(struct parser *parser, int64_t *value)
{
    if (++parser->depth > MOST_DEPTH)
        return FAIL(parser->error, STATUS_BAD_INPUT, "name its parts with `let`",
                    "'%.60s...' is nested more than %d deep", parser->text, MOST_DEPTH);
    const enum status status = take_series(parser, "+-", take_product, value);
    parser->depth--;
    return status;
}

enum status expression_inspect(const char *text, const struct names *names, int64_t *value,
                               bool *dropped_remainder, struct error *error)
{
    struct parser parser = {text, text, names, .error = error};
    if (take_sum(&parser, value))
        return error_status(error);
    *dropped_remainder = parser.dropped_remainder;
    return peek(&parser) ? fail_syntax(&parser, "an operator") : STATUS_OK;
}

enum status expression_evaluate(const char *text, const struct names *names, int64_t *value,
                                struct error *error)
{
    bool unused;
    return expression_inspect(text, names, value, &unused, error);
}

enum status expression_list(const char *text, const struct names *names, int64_t least,
                            unsigned most, uint64_t *values, unsigned *count, struct error *error)
{
    struct parser parser = {text, text, names, .error = error};
    *count = 0;
    do {
        int64_t value;
        if (take_sum(&parser, &value))
            return error_status(error);
        if (*count == most)
            return FAIL(error, STATUS_BAD_INPUT, "give fewer, and no commas inside a number",
                        "'%.200s' has more than %u %s", text, most, most > 1 ? "values" : "value");
        if (value < least)
            return FAIL(error, STATUS_BAD_INPUT, "check its numbers and what its names stand for",
                        "'%.200s' gives %" PRId64 " where the least is %" PRId64, text, value,
                        least);
        values[(*count)++] = (uint64_t)value;
    } while (take(&parser, ','));
    return peek(&parser) ? fail_syntax(&parser, "an operator or a comma") : STATUS_OK;
}
