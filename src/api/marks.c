/* The header-only marks, as functions that other languages can call. */
#define ASSAY_MARK __attribute__((visibility("default")))
#include "assay/marks.h"
