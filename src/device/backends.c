#include "device/backends.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

/* Above any address that a device gives out, and low enough that no sum overflows. */
#define ADDRESS_LIMIT ((uint64_t)1 << 62)

static const char same_parameters[] = "give the kernel the launch's parameters, in order; if the "
                                      "launch was packed, check its arg lines";

enum status ranges_widen(const range_list *ranges, uint64_t unit, uint64_t margin,
                         range_list *widened, struct error *error)
{
    const size_t first = widened->count;
    ARRAY_EACH(range, *ranges) {
        if (range->address < unit + margin || range->address >= ADDRESS_LIMIT ||
            range->bytes >= ADDRESS_LIMIT - range->address)
            return FAIL(error, STATUS_BAD_INPUT, "make the capture again",
                        "no device has %" PRIu64 " bytes at 0x%" PRIx64, range->bytes,
                        range->address);
        const uint64_t begin = range->address / unit * unit - margin;
        const uint64_t end = roundup(range->address + MAX(range->bytes, 1), unit) + margin;
        struct device_range *last =
            widened->count > first ? &widened->items[widened->count - 1] : NULL;
        if (last && begin <= range_end(*last))
            last->bytes = MAX(end, range_end(*last)) - last->address;
        else if (!ARRAY_APPEND(*widened, (struct device_range){begin, end - begin}))
            return FAIL_NO_MEMORY(error);
    }
    return STATUS_OK;
}

enum status check_parameter_count(const char *entry, size_t count, const struct kernel_call *call,
                                  struct error *error)
{
    if (count == call->arguments.count)
        return STATUS_OK;
    return FAIL(error, STATUS_BAD_INPUT, same_parameters,
                "wrong signature: %.600s has %zu parameter%s, but the launch passes %zu", entry,
                count, count == 1 ? "" : "s", call->arguments.count);
}

enum status refuse_parameter(const char *entry, size_t index, const char *declared,
                             const char *passed, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, same_parameters,
                "wrong signature: arg%zu of %.600s is %s, but the launch passes %s", index, entry,
                declared, passed);
}

enum status refuse_entry(const char *entry, const char *kernels, struct error *error)
{
    return FAIL(error, STATUS_BAD_INPUT, "name the kernel with --entry",
                "the module has no kernel %.400s%s%s", entry, *kernels ? "; it has " : "", kernels);
}

enum status refuse_build(const struct code *code, const char *log, const char *result,
                         struct error *error)
{
    const char *line = strstr(log, "error");
    while (line && line > log && line[-1] != '\n')
        line--;
    if (!line)
        line = *log ? log : result;
    return FAIL(error, STATUS_BAD_INPUT, "correct it; the log has all that the compiler said",
                "%s failed to build: %.*s", code_label(code), (int)strcspn(line, "\n"), line);
}

enum status refuse_shape(struct error *error, const char *entry, const char *reason, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    return FAIL(error, STATUS_BAD_INPUT, "choose a --grid, --block and --shared that suit it",
                "%.500s can't be launched: %s", entry, text);
}

enum status check_extents(const char *entry, const char *what, const uint64_t extents[3],
                          const uint64_t limits[3], struct error *error)
{
    for (int i = 0; i < 3; i++)
        if (!extents[i] || extents[i] > limits[i])
            return refuse_shape(error, entry,
                                "the %s's %c is %" PRIu64 ", and must be from 1 to %" PRIu64, what,
                                "xyz"[i], extents[i], limits[i]);
    return STATUS_OK;
}

const char *code_label(const struct code *code)
{
    return code->path ? code->path : "the captured code";
}

char *code_folder(const struct code *code)
{
    if (!code->path)
        return NULL;
    const int length = (int)(base_name(code->path) - code->path);
    return length ? string_printf("%.*s", length, code->path) : strdup(".");
}
