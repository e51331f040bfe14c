/*
 * AMD code objects: ELF shared objects whose notes describe each kernel. LLVM's "User Guide for
 * AMDGPU Backend" has the format.
 */
#include "module/hsaco.h"

#include "base/amd_code.h"
#include "base/macros.h"
#include "base/text.h"
#include "module/amd_target.h"
#include "module/elf_module.h"

enum {
    SYSTEM_HSA = 64,
    VERSION_OF_FIRST_ABI = 2,
    OLDEST_VERSION = 3,
    NEWEST_VERSION = 6,
    NOTE_METADATA = 32,
    NOTE_ALIGNMENT = 4,
};

#define MANAGED_SUFFIX ".managed"

enum status amd_listing_reserve(uint64_t *room_bytes, uint64_t bytes, struct error *error)
{
    if (bytes > *room_bytes)
        return FAIL(error, STATUS_BAD_INPUT,
                    "take out one target's code with clang-offload-bundler",
                    "listing it would take more than %d MiB", (int)(AMD_LISTING_MOST_BYTES >> 20));
    *room_bytes -= bytes;
    return STATUS_OK;
}

static unsigned version_of(const Elf64_Ehdr *header)
{
    return VERSION_OF_FIRST_ABI + header->e_ident[EI_ABIVERSION];
}

const char *hsaco_obstacle(struct bytes bytes)
{
    Elf64_Ehdr header;
    if (bytes_start_with(bytes, LLVM_BITCODE_MAGIC))
        return "it is LLVM bitcode, not yet linked";
    if (!elf_is_for(bytes, EM_AMDGPU) || !bytes_copy(bytes, 0, &header, sizeof header))
        return "it isn't an AMD code object";
    if (header.e_ident[EI_OSABI] != SYSTEM_HSA)
        return "it is built for a graphics driver, not for amdhsa";
    if (version_of(&header) < OLDEST_VERSION)
        return "it is a code object of version 2, and only versions 3 to 6 are read";
    if (version_of(&header) > NEWEST_VERSION)
        return "it is a code object of a version after 6, and only versions 3 to 6 are read";
    return header.e_type == ET_DYN ? NULL : "it is an object file, not yet linked";
}

static bool take_padded(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    struct bytes padding;
    return bytes_take(rest, size, taken) &&
           bytes_take(rest, MIN(-size % NOTE_ALIGNMENT, rest->size), &padding);
}

static enum status read_notes(struct elf_module *module, Elf64_Shdr section, uint64_t *room_bytes,
                              struct error *error)
{
    static const char owner[] = "AMDGPU";
    struct bytes rest, head, name, note;
    if (!elf_contents(&module->elf, section, &rest) || !elf_module_spend(module, rest.size))
        return FAIL_DAMAGED(error, "its notes lead outside it, or overlap");
    /* Linking several objects leaves a note for each. */
    while (rest.size) {
        Elf64_Nhdr header;
        if (!bytes_take(&rest, sizeof header, &head) ||
            !bytes_copy(head, 0, &header, sizeof header) ||
            !take_padded(&rest, header.n_namesz, &name) ||
            !take_padded(&rest, header.n_descsz, &note))
            return FAIL_DAMAGED(error, "one of its notes is cut short");
        if (header.n_type == NOTE_METADATA && name.size == sizeof owner &&
            bytes_start_with(name, owner) &&
            hsaco_read_metadata(note, room_bytes, module->image, error))
            return error_status(error);
    }
    return STATUS_OK;
}

/* Not a kernel's descriptor, the compiler's mark of a source file, or its private tables. */
static bool is_variable(const struct elf_symbol *symbol, Elf64_Shdr home)
{
    return symbol->type == STT_OBJECT && *symbol->name && home.sh_flags & SHF_ALLOC &&
           (symbol->binding != STB_LOCAL || home.sh_flags & SHF_WRITE) &&
           !ends_with(symbol->name, ".kd") && !starts_with(symbol->name, "__hip_cuid_");
}

static enum status add_variables(struct elf_module *module, uint64_t *room_bytes,
                                 struct error *error)
{
    struct elf_symbol symbol;
    for (uint64_t i = 0; elf_module_symbol(module, i, &symbol); i++) {
        const size_t length = strlen(symbol.name);
        if (!elf_module_spend(module, length))
            return FAIL_DAMAGED(error, "its symbols' names overlap");
        const Elf64_Shdr home = elf_section(&module->elf, symbol.section);
        if (!is_variable(&symbol, home))
            continue;
        if (symbol.bytes > home.sh_size || symbol.bytes > INT64_MAX)
            return FAIL_DAMAGED(error, "its variable %.200s is larger than its section",
                                symbol.name);
        const struct module_variable variable = {
            .bytes = symbol.bytes,
            .space = home.sh_flags & SHF_WRITE ? VARIABLE_GLOBAL : VARIABLE_CONSTANT,
        };
        if (amd_listing_reserve(room_bytes, sizeof variable + length, error))
            return error_status(error);
        if (!elf_module_add_variable(module, &symbol, variable))
            return FAIL_NO_MEMORY(error);
    }
    return elf_module_relocate(module)
               ? STATUS_OK
               : FAIL_DAMAGED(error, "its relocations lead outside it, or overlap");
}

/*
 * A managed variable is two symbols: NAME is a pointer that the runtime sets, and NAME.managed has
 * the size and the first value. No other character of a name sorts before the dot but `$`.
 */
static void join_managed_variables(struct module_image *image)
{
    size_t kept = 0;
    ARRAY_EACH(variable, image->variables) {
        struct module_variable *pointer = kept ? &image->variables.items[kept - 1] : NULL;
        if (pointer && starts_with(variable->name, pointer->name) &&
            strcmp(variable->name + strlen(pointer->name), MANAGED_SUFFIX) == 0) {
            pointer->is_managed = true;
            pointer->bytes = variable->bytes;
            pointer->relocated = variable->relocated;
            free(variable->name);
        } else {
            image->variables.items[kept++] = *variable;
        }
    }
    image->variables.count = kept;
}

static enum status read_contents(struct elf_module *module, uint64_t *room_bytes,
                                 struct error *error)
{
    struct module_image *image = module->image;
    const struct elf_file *elf = &module->elf;
    image->code_object_version = version_of(&elf->header);
    amd_target_of_flags(elf->header.e_flags, image->code_object_version, image->architecture,
                        sizeof image->architecture);
    for (uint64_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr section = elf_section(elf, i);
        if (section.sh_type == SHT_NOTE && read_notes(module, section, room_bytes, error))
            return error_status(error);
    }
    if (add_variables(module, room_bytes, error))
        return error_status(error);
    module_image_sort(image);
    join_managed_variables(image);
    return STATUS_OK;
}

enum status hsaco_list(struct bytes bytes, uint64_t *room_bytes, struct module_image *image,
                       struct error *error)
{
    struct elf_module module;
    const enum status status = elf_module_open(bytes, image, &module)
                                   ? read_contents(&module, room_bytes, error)
                                   : FAIL_DAMAGED(error, "its tables lead outside it");
    elf_module_close(&module);
    return status;
}
