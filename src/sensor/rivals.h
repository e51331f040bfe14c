/* Other profilers. CUPTI takes one subscriber, and Nsight Compute won't start beside another. */
#ifndef ASSAY_SENSOR_RIVALS_H
#define ASSAY_SENSOR_RIVALS_H

/* The profiler that a command runs, or that its variables show it would run under; or NULL. */
const char *rival_of_command(char *const *words, char *const *variables);

/* The profiler that a loaded library belongs to, or NULL. */
const char *rival_of_library(const char *path);

#endif
