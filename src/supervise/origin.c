#include "supervise/origin.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/thread.h"
#include "record/figures.h"
#include "record/provenance.h"

#define GIT_PATIENCE_NS (10 * SECOND)

struct hashed_file {
    json_t *entry;
    struct error error;
};

struct origin {
    char *executable_path, *checkout;
    struct hashed_file executable, script;
    pid_t git_pid;
    int git_fd;
    struct text git_output;
    pthread_t thread;
    bool has_command, threaded, collected;
};

/* The nearest directory above `path` that has a .git, or NULL. */
static char *find_checkout(const char *path)
{
    char *directory = realpath(path, NULL);
    while (directory && *directory) {
        char *marker = string_printf("%s/.git", directory);
        const bool found = marker && access(marker, F_OK) == 0;
        free(marker);
        if (found)
            return directory;
        *strrchr(directory, '/') = '\0';
    }
    free(directory);
    return NULL;
}

static void start_git(struct origin *origin, const struct starter *starter)
{
    /* These options keep git from writing to the checkout, and from starting a daemon. */
    char *words[] = {"git",
                     "--no-optional-locks",
                     "-c",
                     "core.fsmonitor=false",
                     "-C",
                     origin->checkout,
                     "status",
                     "--porcelain=v2",
                     "--branch",
                     "--no-ahead-behind",
                     "--untracked-files=no",
                     NULL};
    int ends[2], null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd >= 0 && pipe2(ends, O_CLOEXEC) == 0) {
        const struct launch launch = {words, environ, (int[]){null_fd, ends[1], null_fd}, true};
        struct child child;
        struct error ignored;
        if (starter_launch(starter, &launch, &child, &ignored) == STATUS_OK)
            origin->git_pid = child.pid;
        origin->git_fd = ends[0];
        close(ends[1]);
    }
    close_fd(&null_fd);
}

static void *do_slow_part(void *argument)
{
    struct origin *origin = argument;
    if (origin->executable_path)
        provenance_of_file(origin->executable_path, &origin->executable.entry,
                           &origin->executable.error);
    if (origin->git_fd >= 0)
        read_all(origin->git_fd, &origin->git_output, MIB); /* the start says all we need */
    close_fd(&origin->git_fd);
    return NULL;
}

struct origin *origin_start(const struct starter *starter, char *const *words)
{
    struct origin *origin = calloc(1, sizeof *origin);
    if (!origin)
        return NULL;
    origin->git_fd = -1;
    origin->has_command = words != NULL;
    origin->executable_path = words ? find_executable(words[0], getenv("PATH")) : NULL;
    error_set(&origin->executable.error, STATUS_BAD_INPUT, "", "the command wasn't found");
    error_set(&origin->script.error, STATUS_BAD_INPUT, "", "the command names no script");

    const char *script = words ? provenance_find_script(words, origin->executable_path) : NULL;
    origin->checkout = script && script != origin->executable_path ? find_checkout(script) : NULL;
    if (!origin->checkout)
        origin->checkout = find_checkout(".");
    if (origin->checkout)
        start_git(origin, starter);
    if (script)
        provenance_of_file(script, &origin->script.entry, &origin->script.error);
    origin->threaded = thread_start(&origin->thread, "assay-origin", do_slow_part, origin);
    if (!origin->threaded)
        do_slow_part(origin);
    return origin;
}

pid_t origin_helper_pid(const struct origin *origin)
{
    return origin->git_pid;
}

static void put_file(const struct figures *provenance, const char *key, struct hashed_file *file)
{
    if (file->entry)
        json_object_set(provenance->object, key, file->entry);
    else
        figure_missing(provenance, key, file->error.cause);
}

static void put_git(const struct figures *provenance, const struct origin *origin)
{
    const char *output = text_string(&origin->git_output);
    char revision[72];
    if (!origin->checkout) {
        figure_missing(provenance, "git", "neither the script nor the directory is in a checkout");
    } else if (sscanf(output, "# branch.oid %71[0-9a-f]", revision) != 1) {
        figure_missing(provenance, "git", "`git status` failed, or there is no commit yet");
    } else {
        /* Headers begin with #, and every other line is a changed file. */
        bool dirty = false;
        for (const char *line = output; (line = strchr(line, '\n')) && *++line;)
            dirty |= *line != '#';
        const struct figures git = figures_group(provenance, "git");
        figure_text(&git, "directory", origin->checkout, NULL);
        figure_text(&git, "revision", revision, NULL);
        figure_boolean(&git, "dirty", dirty, NULL);
    }
}

bool origin_collect(struct origin *origin, int64_t deadline_ns, json_t *document)
{
    const struct timespec deadline = ns_timespec(deadline_ns);
    if (origin->collected)
        return true;
    if (origin->threaded && pthread_clockjoin_np(origin->thread, NULL, CLOCK_MONOTONIC, &deadline))
        return false;
    origin->collected = true;
    const struct figures root = figures_of(document);
    const struct figures provenance = figures_group(&root, "provenance");
    if (origin->has_command) {
        put_file(&provenance, "executable", &origin->executable);
        put_file(&provenance, "script", &origin->script);
    }
    put_git(&provenance, origin);
    return true;
}

void origin_finish(struct origin *origin, json_t *document)
{
    if (!origin)
        return;
    while (!origin_collect(origin, clock_now_ns() + GIT_PATIENCE_NS, document)) {
        if (origin->git_pid > 0)
            kill(-origin->git_pid, SIGKILL);
    }
    json_decref(origin->executable.entry);
    json_decref(origin->script.entry);
    text_free(&origin->git_output);
    free(origin->executable_path);
    free(origin->checkout);
    free(origin);
}
