/* Reads a text file, whatever encoding and line ends it was saved with. */
#ifndef SPIKES_TEXT_H
#define SPIKES_TEXT_H

/* Returns a string to free, with "\n" line ends. UTF-16 and UTF-32 become UTF-8. */
char *text_read(const char *path);

#endif
