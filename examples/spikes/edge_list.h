/* Reads a network from a table with one edge in each row. */
#ifndef SPIKES_EDGE_LIST_H
#define SPIKES_EDGE_LIST_H

#include "network.h"

/* Ends the program, naming the line, the cause and the remedy, if the file is wrong or unclear. */
struct network edge_list_read(const char *path);

#endif
