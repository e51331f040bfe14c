#include "supervise/arm.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "record/provenance.h"

static const char *const hashed[] = {"executable", "script"};

enum status arm_equip(struct arm *arm, const char *command, bool through_shell,
                      const struct supervisor *supervisor, struct error *error)
{
    char **words = arm->line.words.items;
    environment_copy(&arm->environment, environ);
    for (size_t i = 0; !through_shell && i < arm->line.assignments; i++) {
        char *equals = strchr(words[i], '=');
        *equals = '\0';
        environment_set(&arm->environment, words[i], equals + 1);
        *equals = '=';
    }
    words += arm->line.assignments;
    memcpy(arm->shell_words, (char *[]){"/bin/sh", "-c", (char *)command, NULL},
           sizeof arm->shell_words);
    arm->program.role = PROGRAM_TRIAL;
    arm->program.words = through_shell ? arm->shell_words : words;
    arm->program.rival = supervisor_equip(supervisor, words, &arm->environment);
    arm->program.variables = arm->environment.variables.items;
    return arm->environment.failed ? FAIL_NO_MEMORY(error) : STATUS_OK;
}

static bool is_wrapper(const char *word)
{
    static const char *const wrappers[] = {"env",    "taskset", "numactl", "nice", "ionice",
                                           "chrt",   "stdbuf",  "timeout", "time", "setarch",
                                           "mpirun", "mpiexec", "srun"};
    for (size_t i = 0; i < LENGTH(wrappers); i++) {
        if (strcmp(base_name(word), wrappers[i]) == 0)
            return true;
    }
    return false;
}

/* Moves `words` past any wrappers and their options, to the program that matters. */
static char *find_program(char *const **words, const char *search_path)
{
    for (char *const *word = *words; is_wrapper(**words) && *++word;) {
        char *path = find_executable(*word, search_path);
        if (path && access(path, X_OK) == 0)
            *words = word;
        free(path);
    }
    return find_executable(**words, search_path);
}

json_t *arm_hashes(const struct arm *arm)
{
    char *const *words = arm->line.words.items + arm->line.assignments;
    json_t *hashes = json_object();
    if (!*words)
        return hashes;
    char *executable = find_program(&words, environment_get(&arm->environment, "PATH"));
    const char *paths[] = {executable, provenance_find_script(words, executable)};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        json_t *entry;
        struct error ignored; /* --prepare may be about to build it */
        if (paths[i] && provenance_of_file(paths[i], &entry, &ignored) == STATUS_OK)
            json_object_set_new(hashes, hashed[i], entry);
    }
    free(executable);
    return hashes;
}

bool arm_hashes_differ(const json_t *before, const json_t *after)
{
    bool differ = false;
    for (size_t i = 0; i < LENGTH(hashed); i++) {
        const json_t *file = json_object_get(before, hashed[i]);
        differ |= file && !json_equal(file, json_object_get(after, hashed[i]));
    }
    return differ;
}

void arm_free(struct arm *arm)
{
    command_line_free(&arm->line);
    environment_free(&arm->environment);
}
