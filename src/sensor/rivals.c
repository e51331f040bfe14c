#include "sensor/rivals.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"

static const struct {
    const char *name, *command, *variable, *library;
} rivals[] = {
    {"Nsight Compute (ncu)", "ncu", "NV_COMPUTE_PROFILER_PERFWORKS_DIR=", "/libcuda-injection.so"},
    {"Nsight Systems (nsys)", "nsys", "NSYS_PROFILING_SESSION_ID=", "/libToolsInjection64.so"},
    {"compute-sanitizer", "compute-sanitizer", "NV_SANITIZER_INJECTION_",
     "/libsanitizer-collection.so"},
};

/* The library of another tool that a hook's variable names. An outer Assay gives way. */
static const char *hook_holder(const char *variable)
{
    if (!starts_with(variable, "CUDA_INJECTION64_PATH=") &&
        !starts_with(variable, "NVTX_INJECTION64_PATH="))
        return NULL;
    const char *library = strchr(variable, '=') + 1;
    return *library && !starts_with(base_name(library), "libassay-agent") ? library : NULL;
}

/* As the command itself, or behind a launcher. A word that names no program is only an argument. */
static bool runs(char *const *words, const char *command)
{
    for (; words && *words; words++) {
        char *path = strcmp(base_name(*words), command) == 0 && words[1]
                         ? find_executable(*words, getenv("PATH"))
                         : NULL;
        const bool found = path != NULL;
        free(path);
        if (found)
            return true;
    }
    return false;
}

const char *rival_of_command(char *const *words, char *const *variables)
{
    const char *holder = NULL;
    for (size_t i = 0; i < LENGTH(rivals); i++) {
        if (runs(words, rivals[i].command))
            return rivals[i].name;
        for (char *const *variable = variables; variable && *variable; variable++) {
            if (starts_with(*variable, rivals[i].variable))
                return rivals[i].name;
            holder = holder ? holder : hook_holder(*variable);
        }
    }
    return holder;
}

const char *rival_of_library(const char *path)
{
    for (size_t i = 0; i < LENGTH(rivals); i++) {
        if (strstr(path, rivals[i].library))
            return rivals[i].name;
    }
    return NULL;
}
