/* Takes the output of one program after another, as events. Their input is empty. */
#ifndef ASSAY_SUPERVISE_PIPES_H
#define ASSAY_SUPERVISE_PIPES_H

#include "base/error.h"
#include "event/event.h"

struct pipes {
    int program_fds[3]; /* its standard input, output and error */
    int read_fds[2];
};

#define PIPES_INIT ((struct pipes){{-1, -1, -1}, {-1, -1}})

/* Close them even if this fails. */
enum status pipes_open(struct pipes *pipes, struct error *error);

/* Passes on what is waiting, without blocking. */
void pipes_drain(const struct pipes *pipes, struct event_sink sink);

void pipes_close(struct pipes *pipes);

#endif
