#include "driver/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum status library_bind(void *library, const char *label, const struct symbol *symbols,
                         size_t count, void *table, struct error *error)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        void *slot = (char *)table + symbol->offset, *address;
        memcpy(&address, slot, sizeof address);
        if (!address)
            address = dlsym(library, symbol->name);
        if (!address && symbol->required)
            return FAIL(error, STATUS_UNAVAILABLE, "update it", "%s is too old: it has no %s",
                        label, symbol->name);
        memcpy(slot, &address, sizeof address);
    }
    return STATUS_OK;
}

enum status library_open(const char *name, const char *remedy, void **library, struct error *error)
{
    *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (*library)
        return STATUS_OK;
    const char *reason = dlerror();
    if (strstr(reason, "No such file"))
        return FAIL(error, STATUS_UNAVAILABLE, remedy, "%.*s is not installed",
                    (int)strcspn(reason, ":"), reason);
    return FAIL(error, STATUS_UNAVAILABLE, remedy, "%s", reason);
}

const char *library_path(void *library)
{
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "the library";
}
