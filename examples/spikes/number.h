/* Whole numbers, as spreadsheets and data frames spell them: 29, 29.0, 29,0 or 2.9e+01. */
#ifndef SPIKES_NUMBER_H
#define SPIKES_NUMBER_H

#include <stdbool.h>

/* Whether this is meant as a number of some kind, whole or not. */
bool number_like(const char *text);

/* Returns false unless `text` is a whole number that can be read exactly. */
bool number_parse_whole(const char *text, long long *value);

/* 2.000 and 2,000 are two in some countries and two thousand in others. */
bool number_may_be_thousands(const char *text);

/* 7.2E+17 has lost the digits that told it from its neighbours. */
bool number_may_be_rounded(const char *text);

#endif
