/* The options that loosen a comparison of tensors, for every command that makes one. */
#ifndef ASSAY_CLI_TOLERANCE_H
#define ASSAY_CLI_TOLERANCE_H

#include "cli/command.h"
#include "tensor/tolerance.h"

struct tolerance_options {
    struct optional_number absolute, relative, psnr_db;
    struct optional_count ulp;
};

#define TOLERANCE_OPTION(name, kind, offset, member, value, help)                         \
    {                                                                                     \
        name, 0, kind, (offset) + offsetof(struct tolerance_options, member), value, help \
    }

/* Four rows of an option table, for the `struct tolerance_options` called `field`. */
#define TOLERANCE_OPTIONS(settings, field)                                                       \
    TOLERANCE_OPTION("atol", OPTION_NUMBER, offsetof(settings, field), absolute, "X",            \
                     "Let each element be off by X, plus what --rtol allows."),                  \
        TOLERANCE_OPTION("rtol", OPTION_NUMBER, offsetof(settings, field), relative, "X",        \
                         "Let each element be off by X times the reference's magnitude."),       \
        TOLERANCE_OPTION("ulp", OPTION_COUNT, offsetof(settings, field), ulp, "N",               \
                         "Also accept an element that is at most N representable values away."), \
        TOLERANCE_OPTION("psnr", OPTION_NUMBER, offsetof(settings, field), psnr_db, "DB",        \
                         "Require this peak signal-to-noise ratio of each tensor.")

static inline struct tolerance tolerance_of(const struct tolerance_options *options)
{
    return (struct tolerance){
        .has_absolute = options->absolute.given,
        .has_relative = options->relative.given,
        .has_ulp = options->ulp.given,
        .has_psnr = options->psnr_db.given,
        .absolute = options->absolute.value,
        .relative = options->relative.value,
        .psnr_db = options->psnr_db.value,
        .ulp = options->ulp.value,
    };
}

#endif
