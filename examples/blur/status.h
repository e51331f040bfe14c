/* Exit statuses, with the same meanings as `assay` gives them. */
#ifndef BLUR_STATUS_H
#define BLUR_STATUS_H

enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };

#endif
