/* The values in a description: scalars, pointers and structs as C lays them out, and arrays. */
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"
#include "jobs/pack_draft.h"
#include "tensor/source.h"

enum { MOST_VALUE_BYTES = 1 << 16, MOST_DEPTH = 32 };

#define REMEDY_VALUE "write a buffer's name, null, a typed number such as i32(7), or {FIELD, ...}"

struct value {
    struct text bytes;
    size_t alignment;
    const struct dtype *dtype; /* of a number, of several, or of what a pointer leads to */
    bool is_pointer;
    uint64_t pointer, bytes_after_pointer;
};

const struct array *draft_find_array(const struct draft *draft, const char *name, bool is_variable)
{
    for (size_t i = draft->arrays.count; i--;) {
        const struct array *array = &draft->arrays.items[i];
        if (array->is_variable == is_variable && strcmp(array->name, name) == 0)
            return array;
    }
    return NULL;
}

/* Cuts off what precedes the next comma outside all brackets. `*list` is NULL after the last. */
static char *next_item(char **list)
{
    char *item = *list, *at = item;
    for (long depth = 0; *at && (*at != ',' || depth); at++)
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
    *list = *at && at[1 + strspn(at + 1, " ")] ? at + 1 : NULL;
    *at = '\0';
    return typed_trim(item);
}

/* If the text is NAME(INSIDE), cuts it down to NAME and gives INSIDE. Otherwise NULL. */
static char *split_call(char *text)
{
    const size_t length = name_length(text);
    char *open = text + length + strspn(text + length, " ");
    if (!length || *open != '(' || !ends_with(text, ")"))
        return NULL;
    text[strlen(text) - 1] = '\0';
    text[length] = '\0';
    return open + 1;
}

/* Of a type of up to 16 bits, with ties to even. False if the number is beyond its range. */
static bool nearest_code(const struct dtype *dtype, long double number, uint64_t *code)
{
    long double least = INFINITY, largest = 0;
    for (uint64_t each = 0; each >> dtype->bits == 0; each++) {
        const long double value = dtype_value(dtype, each), distance = fabsl(value - number);
        if (isnan(number) ? isnan(value) : value == number && !signbit(value) == !signbit(number)) {
            *code = each;
            return true;
        }
        largest = isfinite(value) ? MAX(largest, value) : largest;
        if (distance < least ||
            (distance == least && each % 2 == 0 && !signbit(value) == !signbit(number))) {
            least = distance;
            *code = each;
        }
    }
    return fabsl(number) <= largest;
}

static bool encode_number(const struct dtype *dtype, long double number, uint64_t *code)
{
    *code = 0;
    if (dtype_is_integer(dtype)) {
        const long double lowest = -(long double)dtype_sign_bit(dtype);
        if (number < lowest || number >= lowest + ldexpl(1, (int)dtype->bits))
            return false;
        *code = number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
        return true;
    }
    if (dtype->bits <= 16)
        return nearest_code(dtype, number, code);
    const float single = (float)number;
    const double wide = (double)number;
    memcpy(code, dtype->bits == 32 ? (const void *)&single : &wide, dtype->bits / 8);
    return !isfinite(number) || isfinite(dtype_value(dtype, *code));
}

/* Whether a number in it goes on as 1.5 or 1e-3 does. */
static bool has_fraction(const char *text)
{
    for (const char *at = text; *at; at += MAX(name_length(at), 1)) {
        if (isdigit((unsigned char)*at) && at[1] && strchr(".eE", at[1]))
            return true;
    }
    return false;
}

/* Expressions are of integers, which is easy to forget inside f32(). */
static enum status compute(const struct draft *draft, const char *text, const struct dtype *dtype,
                           int64_t *value, struct error *error)
{
    const bool is_float = !dtype_is_integer(dtype);
    bool dropped_remainder;
    if (expression_inspect(text, &draft->names, value, &dropped_remainder, error)) {
        if (is_float && has_fraction(text))
            snprintf(error->remedy, sizeof error->remedy, "%s",
                     "expressions are of integers: work the fraction out, and write it like 0.125");
        return error_status(error);
    }
    if (is_float && dropped_remainder && !draft->warning->length)
        text_printf(draft->warning,
                    "The float '%.100s' was packed as %" PRId64 ", because / divides integers. "
                    "For a fraction, write its digits, like 0.125.",
                    text, *value);
    return STATUS_OK;
}

static enum status add_number(const struct draft *draft, const char *text, struct value *value,
                              struct error *error)
{
    const struct dtype *dtype = value->dtype;
    char *end;
    const long double literal = strtold(text, &end);
    const bool is_literal =
        *text && !*end && (!dtype_is_integer(dtype) || literal == rintl(literal));
    int64_t computed = 0;
    if (!is_literal && compute(draft, text, dtype, &computed, error))
        return error_status(error);
    /* Straight from the digits, so that it is rounded only once. */
    const long double rounded = dtype->mantissa_bits == FLT_MANT_DIG - 1   ? strtof(text, NULL)
                                : dtype->mantissa_bits == DBL_MANT_DIG - 1 ? strtod(text, NULL)
                                                                           : literal;
    uint64_t code;
    if (!encode_number(dtype, !is_literal ? computed : isinf(rounded) ? literal : rounded, &code))
        return FAIL(error, STATUS_BAD_INPUT, "check the number and its type",
                    "'%.100s' is beyond the range of %s", text, dtype->name);
    text_append(&value->bytes, (const char *)&code, dtype_element_bytes(dtype));
    return STATUS_OK;
}

static enum status parse_numbers(const struct draft *draft, const char *type, char *list,
                                 struct value *value, struct error *error)
{
    if (dtype_parse(type, &value->dtype, error))
        return error_status(error);
    if (value->dtype->kind == DTYPE_COMPLEX)
        return FAIL(error, STATUS_BAD_INPUT, "write it like align(8, f32(1, 0))",
                    "a complex number is two floats");
    value->alignment = dtype_element_bytes(value->dtype);
    while (list) {
        if (add_number(draft, next_item(&list), value, error))
            return error_status(error);
    }
    return STATUS_OK;
}

static enum status fail_no_buffer(const struct draft *draft, const char *text, struct error *error)
{
    struct suggestion suggestion = {.word = text};
    ARRAY_EACH(array, draft->arrays) {
        if (!array->is_variable)
            suggestion_offer(&suggestion, array->name);
    }
    const bool is_number = !name_length(text) || names_find(&draft->names, text);
    return FAIL(error, STATUS_BAD_INPUT,
                is_number ? REMEDY_VALUE : suggestion_or(&suggestion, REMEDY_VALUE),
                is_number ? "'%.100s' has no type" : "there is no buffer '%.100s'", text);
}

/* null, BUFFER or BUFFER + BYTES */
static enum status parse_pointer(const struct draft *draft, char *text, struct value *value,
                                 struct error *error)
{
    value->is_pointer = true;
    value->alignment = sizeof value->pointer;
    char *sum = text;
    const char *name = typed_trim(strsep(&sum, "+"));
    if (sum || strcmp(name, "null") != 0) {
        const struct array *array = draft_find_array(draft, name, false);
        int64_t offset = 0;
        if (!array)
            return fail_no_buffer(draft, name, error);
        if (sum && expression_evaluate(sum, &draft->names, &offset, error))
            return error_status(error);
        /* CUDA code may take a pointer to the end; an OpenCL buffer can't be empty. */
        if (offset < 0 ||
            (uint64_t)offset + code_is_opencl(draft_module(draft)->code.kind) > array->blob.bytes)
            return FAIL(error, STATUS_BAD_INPUT, "check the offset, which is in bytes",
                        "byte %" PRId64 " is outside '%s', which has %" PRIu64, offset, name,
                        array->blob.bytes);
        value->dtype = array->dtype;
        value->pointer = array->address + (uint64_t)offset;
        value->bytes_after_pointer = array->blob.bytes - (uint64_t)offset;
    }
    text_append(&value->bytes, (const char *)&value->pointer, sizeof value->pointer);
    return STATUS_OK;
}

static void pad(struct text *bytes, size_t alignment)
{
    while (!bytes->failed && bytes->length % alignment)
        text_append(bytes, "", 1);
}

static enum status parse_value(const struct draft *draft, char *text, unsigned depth,
                               struct value *value, struct error *error);

static enum status parse_fields(const struct draft *draft, char *list, unsigned depth,
                                struct value *value, struct error *error)
{
    enum status status = STATUS_OK;
    while (list && !status) {
        struct value field = {0};
        status = parse_value(draft, next_item(&list), depth + 1, &field, error);
        if (!status) {
            pad(&value->bytes, field.alignment);
            text_append(&value->bytes, text_string(&field.bytes), field.bytes.length);
            value->alignment = MAX(value->alignment, field.alignment);
        }
        text_free(&field.bytes);
        list = value->bytes.length > MOST_VALUE_BYTES ? NULL : list;
    }
    pad(&value->bytes, value->alignment);
    return status;
}

/* align(BYTES, FIELD, ...) is a struct that is aligned to at least so many. */
static enum status parse_aligned(const struct draft *draft, char *list, unsigned depth,
                                 struct value *value, struct error *error)
{
    int64_t bytes;
    if (expression_evaluate(next_item(&list), &draft->names, &bytes, error))
        return error_status(error);
    if (!list || bytes < 1 || bytes > 4096 || !powerof2(bytes))
        return FAIL(error, STATUS_BAD_INPUT, "write it like align(16, f32(1, 2, 3, 4))",
                    "align takes a power of two up to 4096, and then values");
    value->alignment = (size_t)bytes;
    return parse_fields(draft, list, depth, value, error);
}

static enum status parse_any(const struct draft *draft, char *text, unsigned depth,
                             struct value *value, struct error *error)
{
    if (*text == '{' && ends_with(text, "}")) {
        text[strlen(text) - 1] = '\0';
        return parse_fields(draft, text + 1, depth, value, error);
    }
    char *inside = split_call(text);
    if (inside)
        return strcmp(text, "align") == 0 ? parse_aligned(draft, inside, depth, value, error)
                                          : parse_numbers(draft, text, inside, value, error);
    if (!*text || *text == '{' || text[name_length(text)] == '(')
        return FAIL(error, STATUS_BAD_INPUT, REMEDY_VALUE,
                    "'%.100s' is empty, or doesn't end with its closing bracket", text);
    return parse_pointer(draft, text, value, error);
}

/* Free the value's bytes even if this fails. */
static enum status parse_value(const struct draft *draft, char *text, unsigned depth,
                               struct value *value, struct error *error)
{
    value->alignment = 1;
    if (depth > MOST_DEPTH)
        return FAIL(error, STATUS_BAD_INPUT, "flatten it", "a struct is nested more than %d deep",
                    MOST_DEPTH);
    if (parse_any(draft, text, depth, value, error))
        return error_status(error);
    if (depth && value->pointer && code_is_opencl(draft_module(draft)->code.kind))
        return FAIL(error, STATUS_BAD_INPUT, "give it an `arg` line to itself",
                    "in OpenCL a buffer can only be an argument");
    if (value->bytes.length > MOST_VALUE_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, "put it into a .npy file",
                    "a value has more than %d bytes", MOST_VALUE_BYTES);
    return value->bytes.failed ? FAIL_NO_MEMORY(error) : STATUS_OK;
}

/* A replay holds an OpenCL kernel to these, so there only a lone number has one. */
static bool name_type(const struct value *value, bool is_opencl, char **type)
{
    static const char *const opencl_names[][2] = {
        {"I8", "char"},  {"U8", "uchar"},  {"I16", "short"}, {"U16", "ushort"},
        {"I32", "int"},  {"U32", "uint"},  {"I64", "long"},  {"U64", "ulong"},
        {"F16", "half"}, {"F32", "float"}, {"F64", "double"}};
    const struct dtype *dtype = value->dtype;
    if (!dtype ||
        (value->is_pointer ? is_opencl : value->bytes.length != dtype_element_bytes(dtype)))
        return true;
    for (size_t i = 0; is_opencl && i < LENGTH(opencl_names); i++) {
        if (strcmp(dtype->name, opencl_names[i][0]) == 0)
            return (*type = strdup(opencl_names[i][1]));
    }
    if (is_opencl)
        return true;
    *type = string_printf("%s%s", dtype->name, value->is_pointer ? "*" : "");
    for (char *letter = *type; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return *type;
}

/* The same as split_call, for only one name. */
static char *split_call_of(char *text, const char *name)
{
    return starts_with(text, name) && name_length(text) == strlen(name) ? split_call(text) : NULL;
}

enum status argument_parse(const struct draft *draft, char *text, struct argument *argument,
                           struct error *error)
{
    const bool is_opencl = code_is_opencl(draft_module(draft)->code.kind);
    const char *size = split_call_of(text, "local");
    if (size) {
        unsigned count;
        argument->kind = ARGUMENT_LOCAL;
        return is_opencl
                   ? expression_list(size, &draft->names, 1, 1, &argument->bytes, &count, error)
                   : FAIL(error, STATUS_BAD_INPUT, "write `shared = BYTES`",
                          "only OpenCL has arguments of local memory");
    }
    struct value value = {0};
    enum status status = parse_value(draft, text, 0, &value, error);
    if (!status && !name_type(&value, is_opencl, &argument->type))
        status = FAIL_NO_MEMORY(error);
    if (is_opencl && value.is_pointer) {
        argument->kind = ARGUMENT_BUFFER;
        argument->address = value.pointer;
        argument->bytes = value.bytes_after_pointer;
        text_free(&value.bytes);
    } else {
        argument->value = (uint8_t *)value.bytes.bytes;
        argument->bytes = value.bytes.length;
    }
    return status;
}

/* `bytes` is NULL for zeros. */
static enum status store(const struct draft *draft, const void *bytes, uint64_t size,
                         struct array *array, struct error *error)
{
    if (!size || size >= LAUNCH_MOST_BYTES)
        return FAIL(error, STATUS_BAD_INPUT, "check its shape; an absent buffer is `arg null`",
                    "the array is empty, or has 1 TiB or more");
    if (draft->store && bytes)
        return blob_write(draft->store, bytes, size, NULL, &array->blob, error);
    return blob_resize(&array->blob, size) ? STATUS_OK : FAIL_NO_MEMORY(error);
}

static enum status parse_zeros(const struct draft *draft, char *list, struct array *array,
                               struct error *error)
{
    if (dtype_parse(next_item(&list), &array->dtype, error))
        return error_status(error);
    if (!list)
        return FAIL(error, STATUS_BAD_INPUT, "write it like zeros(f32, 64, 128)",
                    "zeros has no shape");
    if (expression_list(list, &draft->names, 1, TENSOR_MAX_RANK, array->shape, &array->rank, error))
        return error_status(error);
    uint64_t size = dtype_element_bytes(array->dtype);
    for (unsigned axis = 0; axis < array->rank; axis++) {
        if (__builtin_mul_overflow(size, array->shape[axis], &size))
            size = UINT64_MAX;
    }
    return store(draft, NULL, size, array, error);
}

static enum status store_tensor(const struct draft *draft, const struct catalog *catalog,
                                struct array *array, struct error *error)
{
    const struct tensor *tensor = catalog->tensors.items;
    if (catalog->tensors.count != 1 || tensor->dtype->bits < 8)
        return FAIL(error, STATUS_BAD_INPUT, "save each array with numpy.save",
                    "%s must hold one tensor, with elements of whole bytes", catalog->path);
    array->dtype = tensor->dtype;
    array->rank = tensor->rank;
    memcpy(array->shape, tensor->shape, tensor->rank * sizeof *tensor->shape);
    if (!draft->store)
        return store(draft, NULL, tensor->size_bytes, array, error);
    void *elements = malloc(tensor->size_bytes + 1);
    if (!elements)
        return FAIL_NO_MEMORY(error);
    const bool failed = source_read_whole(catalog, tensor, elements, error) ||
                        store(draft, elements, tensor->size_bytes, array, error);
    free(elements);
    return failed ? error_status(error) : STATUS_OK;
}

static enum status parse_file(const struct draft *draft, const char *name, struct array *array,
                              struct error *error)
{
    char *path = description_path(draft, name);
    if (!path)
        return FAIL_NO_MEMORY(error);
    struct catalog catalog;
    const bool failed =
        catalog_open(path, &catalog, error) || store_tensor(draft, &catalog, array, error);
    catalog_close(&catalog);
    free(path);
    return failed ? error_status(error) : STATUS_OK;
}

enum status array_parse(const struct draft *draft, char *text, struct array *array,
                        struct error *error)
{
    char *operands = split_call_of(text, "zeros");
    if (operands)
        return parse_zeros(draft, operands, array, error);
    if (*text != '{' && !ends_with(text, ")"))
        return parse_file(draft, text, array, error);
    struct value value = {0};
    const bool failed = parse_value(draft, text, 1, &value, error) ||
                        store(draft, value.bytes.bytes, value.bytes.length, array, error);
    array->dtype = value.dtype && !value.is_pointer ? value.dtype : dtype_named("U8");
    array->rank = 1;
    array->shape[0] = value.bytes.length / dtype_element_bytes(array->dtype);
    text_free(&value.bytes);
    return failed ? error_status(error) : STATUS_OK;
}

char *description_path(const struct draft *draft, const char *name)
{
    const size_t length = strlen(name);
    const bool is_quoted = length > 1 && strchr("\"'", *name) && name[length - 1] == *name;
    return path_beside(draft->path, name + is_quoted, length - 2 * is_quoted);
}
