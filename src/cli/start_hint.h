/* Why a program didn't start, where the kernel's "not found" hides the cause. */
#ifndef ASSAY_CLI_START_HINT_H
#define ASSAY_CLI_START_HINT_H

/* Each says it on standard error, and nothing unless it finds such a cause. */
void hint_about_program(const char *name);
void hint_about_command(const char *command); /* one string, as `assay compare` takes it */

#endif
