/* Integer expressions that people type: + - * / %, parentheses, ceil(a, b), min, max and names. */
#ifndef ASSAY_CODEC_EXPRESSION_H
#define ASSAY_CODEC_EXPRESSION_H

#include "base/array.h"
#include "codec/typed.h"

#define NAME_BYTES 64 /* with its NUL */
#define NAMES_MOST 4096

struct definition {
    char name[NAME_BYTES];
    int64_t value;
};

/* What names mean. All zeros is an empty one. */
struct names {
    ARRAY(struct definition) definitions;

    /*
     * Is asked about a name that has no definition, with the text in the parentheses after it if
     * there are any. If it doesn't know the name either, it leaves `is_known` false and offers
     * those that it does know. May be NULL.
     */
    enum status (*resolve)(const void *self, const char *operand, struct suggestion *name,
                           bool *is_known, int64_t *value, struct error *error);
    const void *self;
};

/* The length of the name that `text` starts with: letters, digits and _, but no digit first. */
size_t name_length(const char *text);

/* Splits "NAME = REST" in place, and trims both. `example` is for the error. */
enum status split_assignment(char *text, const char *example, char **name, char **rest,
                             struct error *error);

struct definition *names_find(const struct names *names, const char *name);

/* Replaces any earlier value. */
enum status names_define(struct names *names, const char *name, int64_t value, struct error *error);

/* Division rounds towards zero, as in C. Overflow is an error. */
enum status expression_evaluate(const char *text, const struct names *names, int64_t *value,
                                struct error *error);

/* The same, and tells whether a `/` rounded. */
enum status expression_inspect(const char *text, const struct names *names, int64_t *value,
                               bool *dropped_remainder, struct error *error);

/* From one to `most` of them with commas between, none below `least`. */
enum status expression_list(const char *text, const struct names *names, int64_t least,
                            unsigned most, uint64_t *values, unsigned *count, struct error *error);

#endif
