#include "cli/start_hint.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/output.h"
#include "supervise/command_line.h"

static bool is_script_with_crlf(const char *path)
{
    char start[256];
    return file_peek(start, sizeof start, "%s", path) && starts_with(start, "#!") &&
           start[strcspn(start, "\r\n")] == '\r';
}

static bool begins_with_a_program(const char *name)
{
    char *first = strndup(name, strcspn(name, " "));
    char *path = first ? find_executable(first, getenv("PATH")) : NULL;
    const bool is_found = path;
    free(path);
    free(first);
    return is_found;
}

static void hint(const char *name, bool may_be_a_command)
{
    struct error cause = {0};
    char *path = find_executable(name, getenv("PATH"));
    if (path && is_script_with_crlf(path))
        error_set(&cause, STATUS_BAD_INPUT, "save it with LF line ends",
                  "%s has Windows line ends, so its #! line ends in a carriage return", name);
    else if (!path && may_be_a_command && begins_with_a_program(name))
        error_set(&cause, STATUS_BAD_INPUT, "give the program and its arguments without quotes",
                  "'%s' was taken as one program's name", name);
    if (cause.status)
        print_error(&cause);
    free(path);
}

void hint_about_program(const char *name)
{
    hint(name, true);
}

void hint_about_command(const char *command)
{
    struct command_line line;
    struct error unused;
    if (!command_line_parse(command, &line, &unused) && line.words.items[line.assignments])
        hint(line.words.items[line.assignments], false);
    command_line_free(&line);
}
