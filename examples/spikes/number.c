/* Reads whole numbers in their everyday spellings, and spots the spellings that are unsafe. */
#include "number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* A double holds every whole number below this. */
#define EXACT_LIMIT 0x1p53

bool number_like(const char *text)
{
    return strpbrk(text, DIGITS) && text[strspn(text, DIGITS "+-.,eE")] == '\0';
}

static bool is_zero_fraction(const char *text)
{
    return (*text == '.' || *text == ',') && text[1 + strspn(text + 1, "0")] == '\0';
}

bool number_parse_whole(const char *text, long long *value)
{
    if (!number_like(text))
        return false;

    /* As an integer first, because a long id doesn't survive being a double. */
    char *rest;
    errno = 0;
    *value = strtoll(text, &rest, 10);
    if (*rest == '\0' || is_zero_fraction(rest))
        return errno == 0;

    const double real = strtod(text, &rest);
    if (*rest || real != trunc(real) || fabs(real) >= EXACT_LIMIT)
        return false;
    *value = real;
    return true;
}

bool number_may_be_thousands(const char *text)
{
    char *rest;
    const long long whole = strtoll(text, &rest, 10);
    return whole != 0 && (strcmp(rest, ".000") == 0 || strcmp(rest, ",000") == 0);
}

bool number_may_be_rounded(const char *text)
{
    const char *exponent = strcasestr(text, "e+");
    if (!exponent || !number_like(text))
        return false;
    const char *point = strchr(text, '.');
    const long decimals = point ? exponent - point - 1 : 0;
    long long value;
    return !number_parse_whole(text, &value) || decimals < strtol(exponent + 1, NULL, 10);
}
