#include "summary/audit.h"

const char *audit_text(struct audit *audit, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    json_t *string = json_text(text_string(&text));
    text_free(&text);
    return json_array_append_new(audit->strings, string) == 0 ? json_string_value(string)
                                                              : "out of memory";
}
