/* Takes the output of one program after another, as events. Their input is empty. */
#ifndef ASSAY_SUPERVISE_PIPES_H
#define ASSAY_SUPERVISE_PIPES_H

#include "base/text.h"
#include "event/event.h"

struct pipes {
    int program_fds[3]; /* its standard input, output and error */
    int read_fds[2];
    struct text held; /* events */
};

#define PIPES_INIT ((struct pipes){{-1, -1, -1}, {-1, -1}, {0}})

/* Close them even if this fails. */
enum status pipes_open(struct pipes *pipes, struct error *error);

/*
 * Reads what is waiting, without blocking. Hashing and compressing it now would make the program
 * wait for us, so it is held, and goes to the sink early only if there is a great deal.
 */
void pipes_drain(struct pipes *pipes, struct event_sink sink);

/* Once the program has ended: passes on what is held, and readies the pipes for the next. */
void pipes_deliver(struct pipes *pipes, struct event_sink sink);

void pipes_close(struct pipes *pipes);

#endif
