/* Compares two tensor files: pairs their tensors by name, and writes up what was found. */
#include <string.h>

#include "base/units.h"
#include "tensor/compare.h"
#include "tensor/files.h"
#include "tensor/findings.h"
#include "tensor/kernels.h"

#define DIFF_SCHEMA_VERSION 1

/* Of each outcome that passes, and of the failures. The rest are only counted, to bound memory. */
#define MOST_LISTED 4096

struct diff {
    struct catalog reference, candidate;
    const struct tolerance *tolerance;
    size_t counts[OUTCOME_DIFFERENT + 1]; /* the last has every kind of failure */
    json_t *tensors, *unavailable;
    struct text summary;
};

static bool same_shape(const struct tensor *a, const struct tensor *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static enum status examine(const struct diff *diff, struct findings *findings, struct error *error)
{
    const struct tensor *reference = findings->reference, *candidate = findings->candidate;
    if (!reference || !candidate)
        findings->outcome = reference ? OUTCOME_ONLY_IN_REFERENCE : OUTCOME_ONLY_IN_CANDIDATE;
    else if (reference->dtype != candidate->dtype)
        findings->outcome = OUTCOME_DTYPE_MISMATCH;
    else if (!same_shape(reference, candidate))
        findings->outcome = OUTCOME_SHAPE_MISMATCH;
    else if (tensors_compare((struct stored_tensor){&diff->reference, reference},
                             (struct stored_tensor){&diff->candidate, candidate}, diff->tolerance,
                             &findings->tally, error))
        return error_status(error);
    else if (findings->tally.differing)
        findings->outcome = tally_passes(&findings->tally, diff->tolerance)
                                ? OUTCOME_WITHIN_TOLERANCE
                                : OUTCOME_DIFFERENT;
    return STATUS_OK;
}

static enum status add_pair(struct diff *diff, const char *name, const struct tensor *reference,
                            const struct tensor *candidate, struct error *error)
{
    struct findings findings = {name, reference, candidate, .tolerance = diff->tolerance};
    if (examine(diff, &findings, error))
        return error_status(error);
    const bool fails = findings.outcome >= OUTCOME_DIFFERENT;
    const size_t count = ++diff->counts[fails ? OUTCOME_DIFFERENT : findings.outcome];
    if (fails && count == 1)
        findings_explain(&findings, &diff->summary);
    if (count <= MOST_LISTED &&
        json_array_append_new(diff->tensors, findings_json(&findings, diff->unavailable)))
        return FAIL_NO_MEMORY(error);
    return STATUS_OK;
}

static enum status add_pairs(struct diff *diff, struct error *error)
{
    const struct catalog *left = &diff->reference, *right = &diff->candidate;
    const struct tensor *a = left->tensors.items, *b = right->tensors.items;
    /* The array in a .npy file has no name, so it answers to that of another file's only tensor. */
    if ((left->format == TENSOR_FORMAT_NPY || right->format == TENSOR_FORMAT_NPY) &&
        left->tensors.count == 1 && right->tensors.count == 1)
        return add_pair(diff, (left->format == TENSOR_FORMAT_NPY ? b : a)->name, a, b, error);

    for (size_t i = 0, j = 0; i < left->tensors.count || j < right->tensors.count;) {
        const int order = i == left->tensors.count    ? 1
                          : j == right->tensors.count ? -1
                                                      : strcmp(a[i].name, b[j].name);
        if (add_pair(diff, order <= 0 ? a[i].name : b[j].name, order <= 0 ? &a[i] : NULL,
                     order >= 0 ? &b[j] : NULL, error))
            return error_status(error);
        i += order <= 0;
        j += order >= 0;
    }
    return STATUS_OK;
}

static void finish_summary(struct diff *diff, size_t total)
{
    const size_t failing = diff->counts[OUTCOME_DIFFERENT];
    const size_t within = diff->counts[OUTCOME_WITHIN_TOLERANCE];
    struct text *summary = &diff->summary;
    if (failing) {
        if (total > 1)
            text_printf(summary, "; %s of %s tensors failed", format_number(failing).text,
                        format_number(total).text);
    } else if (total == 0) {
        text_add(summary, "neither file holds a tensor");
    } else if (total == 1) {
        text_printf(summary, "the tensor is %s", within ? "within tolerance" : "equal bit for bit");
    } else if (!within) {
        text_printf(summary, "all %s tensors are equal bit for bit", format_number(total).text);
    } else {
        text_printf(summary, "all %s tensors are within tolerance, %s of them equal bit for bit",
                    format_number(total).text, format_number(total - within).text);
    }
}

static json_t *tolerance_json(const struct tolerance *tolerance)
{
    json_t *object = json_object();
    if (tolerance->has_absolute)
        json_object_set_new(object, "absolute", json_real(tolerance->absolute));
    if (tolerance->has_relative)
        json_object_set_new(object, "relative", json_real(tolerance->relative));
    if (tolerance->has_ulp)
        json_object_set_new(object, "ulp",
                            tolerance->ulp > INT64_MAX ? json_real((double)tolerance->ulp)
                                                       : json_integer((json_int_t)tolerance->ulp));
    if (tolerance->has_psnr)
        json_object_set_new(object, "psnr_db", json_real(tolerance->psnr_db));
    return object;
}

static json_t *file_json(const struct catalog *catalog)
{
    return json_pack("{so ss sI}", "path", json_text(catalog->path), "format",
                     catalog_format_name(catalog), "size_bytes", (json_int_t)catalog->file_bytes);
}

static json_t *document_of(struct diff *diff)
{
    const json_int_t equal = diff->counts[OUTCOME_EQUAL], failing = diff->counts[OUTCOME_DIFFERENT];
    const json_int_t within = diff->counts[OUTCOME_WITHIN_TOLERANCE];
    const json_int_t total = equal + within + failing;
    finish_summary(diff, (size_t)total);
    /* clang-format off */
    return json_pack("{si ss sb so so so so ss sI sI sI sI sI sO sO}",
        "schema_version", DIFF_SCHEMA_VERSION,
        "kind", "tensor_diff",
        "passed", failing == 0,
        "summary", json_text(text_string(&diff->summary)),
        "reference", file_json(&diff->reference),
        "candidate", file_json(&diff->candidate),
        "tolerance", tolerance_json(diff->tolerance),
        "vector_instructions", kernels_best()->name,
        "tensor_count", total,
        "equal_tensor_count", equal,
        "within_tolerance_tensor_count", within,
        "failing_tensor_count", failing,
        "unlisted_tensor_count", total - (json_int_t)json_array_size(diff->tensors),
        "tensors", diff->tensors,
        "unavailable", diff->unavailable);
    /* clang-format on */
}

enum status tensor_files_compare(const char *reference, const char *candidate,
                                 const struct tolerance *tolerance, json_t **result,
                                 struct error *error)
{
    struct diff diff = {.candidate = {.fd = -1},
                        .tolerance = tolerance,
                        .tensors = json_array(),
                        .unavailable = json_object()};
    const bool failed = catalog_open(reference, &diff.reference, error) ||
                        catalog_open(candidate, &diff.candidate, error) ||
                        add_pairs(&diff, error) ||
                        catalog_check_unchanged(&diff.reference, error) ||
                        catalog_check_unchanged(&diff.candidate, error);
    *result = failed ? NULL : document_of(&diff);
    json_decref(diff.tensors);
    json_decref(diff.unavailable);
    text_free(&diff.summary);
    catalog_close(&diff.reference);
    catalog_close(&diff.candidate);
    if (failed)
        return error_status(error);
    return *result ? STATUS_OK : FAIL_NO_MEMORY(error);
}
