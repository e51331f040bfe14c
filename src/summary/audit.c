#include "summary/audit.h"

PRINTF_LIKE(2, 0) static const char *keep(json_t *list, const char *format, va_list arguments)
{
    struct text text = {0};
    text_vprintf(&text, format, arguments);
    json_t *string = json_text(text_string(&text));
    text_free(&text);
    return json_array_append_new(list, string) == 0 ? json_string_value(string) : "out of memory";
}

const char *audit_text(struct audit *audit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep(audit->strings, format, arguments);
    va_end(arguments);
    return text;
}

void audit_note(struct audit *audit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep(json_object_get(audit->root.object, "notes"), format, arguments);
    va_end(arguments);
}
