/* Questions about whole tensor files: .safetensors, .npy and .npz, told apart by content. */
#ifndef ASSAY_TENSOR_FILES_H
#define ASSAY_TENSOR_FILES_H

#include "codec/json.h"
#include "tensor/tolerance.h"

/* Whether the file starts like one of the three formats. It may still be damaged. */
bool tensor_file_is_recognised(const char *path);

/* Gives a new document that lists the file's tensors. */
enum status tensor_file_describe(const char *path, json_t **result, struct error *error);

/*
 * Gives a new document with the boolean "passed" and the one-sentence "summary". Differing names,
 * shapes and dtypes are a result; only a file that can't be read is an error. Large tensors are
 * compared faster in a program that has called mapping_allow.
 */
enum status tensor_files_compare(const char *reference, const char *candidate,
                                 const struct tolerance *tolerance, json_t **result,
                                 struct error *error);

/* Where one tensor's bytes lie in the file. Refuses an unknown, empty or compressed tensor. */
enum status tensor_file_locate(const char *path, const char *name, uint64_t *offset, uint64_t *size,
                               struct error *error);

#endif
