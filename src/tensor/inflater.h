/* Reads a deflated member of a .npz file, from its start onwards. */
#ifndef ASSAY_TENSOR_INFLATER_H
#define ASSAY_TENSOR_INFLATER_H

#include "tensor/catalog.h"

struct inflater;

enum status inflater_open(const struct catalog *catalog, const struct tensor *tensor,
                          struct inflater **inflater, struct error *error);

/* Gives exactly the next `size` bytes, which may be up to a gigabyte. */
enum status inflater_read(struct inflater *inflater, void *bytes, size_t size, struct error *error);

/* Checks that the stream ends here, and that its checksum is right. */
enum status inflater_finish(struct inflater *inflater, struct error *error);

void inflater_close(struct inflater *inflater); /* takes NULL */

#endif
