/* The `assay` command: finds the verb and hands over to it. */
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"
#include "cli/commands.h"
#include "cli/output.h"

static void do_nothing(UNUSED int number)
{
}

/* A write past `ulimit -f` then fails. Unlike SIG_IGN, a handler isn't passed on to programs. */
static void survive_file_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int count, char **words)
{
    occupy_closed_streams();
    survive_file_size_limit();
    if (count < 2)
        return print_overview(stderr, EXIT_USAGE);
    if (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0)
        return print_overview(stdout, EXIT_PASSED);
    if (strcmp(words[1], "--version") == 0) {
        puts("assay " ASSAY_VERSION);
        return EXIT_PASSED;
    }
    struct error error;
    const struct command *command = command_find(words[1], &error);
    return command ? command_execute(command, words + 2) : print_error(&error);
}
