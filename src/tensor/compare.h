/* Compares two tensors in files, on threads and in bounded memory. */
#ifndef ASSAY_TENSOR_COMPARE_H
#define ASSAY_TENSOR_COMPARE_H

#include "tensor/catalog.h"
#include "tensor/tally.h"

struct stored_tensor {
    const struct catalog *catalog;
    const struct tensor *tensor;
};

/* The two have the same dtype and shape. If no element differs, the tally has no peak. */
enum status tensors_compare(struct stored_tensor reference, struct stored_tensor candidate,
                            const struct tolerance *tolerance, struct tally *tally,
                            struct error *error);

#endif
