/* Reads a file of code, and tells which kind it is. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/amd_code.h"
#include "base/file.h"
#include "base/macros.h"
#include "codec/typed.h"
#include "module/readers.h"

static bool kind_of_name(const char *path, enum code_kind *kind)
{
    static const struct {
        const char *extension;
        enum code_kind kind;
    } extensions[] = {
        {".cubin", CODE_CUBIN},    {".ptx", CODE_PTX},         {".fatbin", CODE_FATBIN},
        {".cu", CODE_CUDA_SOURCE}, {".cuh", CODE_CUDA_SOURCE}, {".cl", CODE_OPENCL_SOURCE},
        {".hsaco", CODE_HSACO},    {".hipfb", CODE_HSACO},
    };
    const char *extension = strrchr(base_name(path), '.');
    for (size_t i = 0; extension && i < LENGTH(extensions); i++) {
        if (strcasecmp(extension, extensions[i].extension) == 0) {
            *kind = extensions[i].kind;
            return true;
        }
    }
    return false;
}

bool code_file_is_code(const char *path)
{
    enum code_kind kind;
    struct error ignored;
    int fd;
    if (kind_of_name(path, &kind))
        return true;
    if (file_open_regular(AT_FDCWD, path, 0, &fd, &ignored))
        return false;
    char start[16 * KIB];
    const ssize_t size = read(fd, start, sizeof start);
    close_fd(&fd);
    return size >= SELFMAG &&
           (memcmp(start, ELFMAG, SELFMAG) == 0 || code_kind_of_bytes(start, (size_t)size, &kind));
}

static enum status identify(const char *path, struct text *contents, enum code_kind *kind,
                            struct error *error)
{
    const struct bytes all = {(const uint8_t *)contents->bytes, contents->length};
    if (code_kind_of_bytes(contents->bytes, contents->length, kind) && *kind != CODE_PTX) {
        struct compressed_bundle bundle;
        const bool is_sizeless = compressed_bundle_open(all, &bundle) && !bundle.total_bytes;
        /* The driver is given no size, so it would read past the end. */
        if (!is_sizeless && !code_measure(contents->bytes, contents->length))
            return FAIL_DAMAGED(error, "%s is truncated: its headers lead past its %zu bytes", path,
                                contents->length);
        return STATUS_OK;
    }
    if (starts_with(text_string(contents), ELFMAG))
        return FAIL(
            error, STATUS_BAD_INPUT,
            "`cuobjdump -xelf all FILE` takes the cubins out of a program or a library, and "
            "`objcopy -O binary -j .hip_fatbin FILE OUT.hsaco` its AMD code",
            "%s is an ELF file, but not a 64-bit cubin or an AMD code object", path);
    if (bytes_start_with(all, LLVM_BITCODE_MAGIC))
        return FAIL(error, STATUS_BAD_INPUT, "build it with `hipcc --genco`, and without -fgpu-rdc",
                    "%s is LLVM bitcode, not yet linked", path);
    const bool is_named = kind_of_name(path, kind);
    const bool may_be_source =
        is_named && *kind != CODE_CUBIN && *kind != CODE_FATBIN && *kind != CODE_HSACO;
    const enum status decoded = typed_decode(path, contents, error);
    if (decoded && may_be_source)
        return decoded;
    if (!decoded && is_ptx((struct bytes){(const uint8_t *)contents->bytes, contents->length})) {
        *kind = CODE_PTX;
        return STATUS_OK;
    }
    if (is_named && !contents->length)
        return FAIL(error, STATUS_BAD_INPUT, "write or build it again", "%s is empty", path);
    if (may_be_source && *kind != CODE_PTX)
        return STATUS_OK;
    if (is_named)
        return FAIL_DAMAGED(error, "%s doesn't start as a %s file does", path,
                            code_kind_names[*kind]);
    return FAIL(
        error, STATUS_BAD_INPUT,
        "name a cubin, PTX, a fatbin or a .hsaco file, or source whose name ends in .cu or .cl",
        "%s isn't a file of code", path);
}

enum status code_read_file(const char *path, struct code *code, struct error *error)
{
    *code = (struct code){.options = "", .path = path};
    struct text contents = {0};
    if (file_read_whole(path, CODE_FILE_MOST_BYTES, &contents, error) ||
        identify(path, &contents, &code->kind, error)) {
        text_free(&contents);
        return error_status(error);
    }
    code->bytes = contents.bytes;
    code->size = contents.length;
    return STATUS_OK;
}

void code_free_file(struct code *code)
{
    free((void *)code->bytes);
    code->bytes = NULL;
    code->size = 0;
}
