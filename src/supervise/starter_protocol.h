/* What `assay` and its starter say to each other over a stream socket. */
#ifndef ASSAY_SUPERVISE_STARTER_PROTOCOL_H
#define ASSAY_SUPERVISE_STARTER_PROTOCOL_H

#include <stdint.h>

/*
 * With `signal` set: has the starter had this signal too? Otherwise: start a program. Its words and
 * then its variables follow, each with a NUL. If the request carries descriptors, they are the
 * program's standard input, output and error.
 */
struct starter_request {
    int32_t signal;
    uint32_t own_group;
    uint32_t words, variables;
    uint64_t bytes;
};

struct starter_reply {
    int32_t answer;  /* the program's pid, or whether the signal came */
    int32_t failure; /* an errno */
    int64_t start_ns;
};

#endif
