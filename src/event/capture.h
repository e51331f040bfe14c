/*
 * What the agent and `assay capture` say to each other. The layout is private to one build.
 *
 * The agent connects to the socket that ASSAY_CAPTURE names, and is sent a window of shared memory.
 * It offers a launch and holds it back. `assay` then gives orders, one at a time, until the last
 * one releases the launch. All but a few numbers travel in the window.
 */
#ifndef ASSAY_EVENT_CAPTURE_H
#define ASSAY_EVENT_CAPTURE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "event/piece.h"

enum {
    CAPTURE_MOST_KERNELS = 1 << 16,
    CAPTURE_MOST_ROWS = 1 << 14,
    CAPTURE_MOST_ARGUMENTS = 4096,
    CAPTURE_MOST_ATTRIBUTES = 16,
    CAPTURE_MOST_PIECES = 1 << 14,
    CAPTURE_DATA_BYTES = 32 << 20,
    CAPTURE_MESSAGE_BYTES = 64 << 10,
};

/* Each is answered by REPORT_DONE or REPORT_FAILED, but for the last. */
enum capture_order {
    ORDER_SETTLE,      /* stop other threads, and wait up to `value` ns for the device to be idle */
    ORDER_DESCRIBE,    /* fill `launch`; in OpenCL, put the code into `data` */
    ORDER_ARGUMENTS,   /* fill `arguments`, which come as the module lists them, and `data` */
    ORDER_REGIONS,     /* fill `regions` */
    ORDER_VARIABLE,    /* fill the first region with the module's variable whose name is `text` */
    ORDER_PROBE,       /* say in `text` what memory is at the address `value`; "" for none */
    ORDER_FINGERPRINT, /* fill in the `pieces`, by `recipe` */
    ORDER_READ,        /* copy the `pieces` into `data`, one after another */
    ORDER_LAUNCH,      /* let the launch through, and answer once it has been submitted */
    ORDER_RELEASE,     /* let the program go on */
};

enum capture_report {
    REPORT_OFFER, /* a launch of the kernel whose slot is `value`; `text` has its symbol */
    REPORT_DONE,
    REPORT_FAILED, /* see `failure` */
    /* Any thread sends these, at any time, and they get no answer. */
    REPORT_MODULE_PART,  /* more of a module of `value` bytes follows the message */
    REPORT_MODULE_OWNER, /* the thread's latest modules belong to the handle `value`, if not 0 */
};

/* A launch before or after the time of --delay and --duration counts as outside the range. */
enum capture_occasion { OCCASION_PLAIN, OCCASION_OUTSIDE_RANGE };

enum capture_setback {
    SETBACK_FINAL,
    SETBACK_PASSING, /* a later launch may well fare better */
    SETBACK_TIMEOUT,
};

struct capture_message {
    uint32_t type;   /* enum capture_order or capture_report */
    uint32_t detail; /* an offer's occasion, a failure's setback, or a module's thread */
    uint64_t value;
};

enum capture_interest { INTEREST_UNKNOWN, INTEREST_SOME, INTEREST_NONE };

struct capture_kernel {
    _Atomic uint64_t launches;
    _Atomic uint32_t interest; /* enum capture_interest; `assay` sets it */
};

/* It is hashed as it lies, so it has no padding. */
struct capture_shape {
    uint64_t grid[3], block[3], shared_bytes;
    uint64_t is_graph_node;
};

/* A row is a kernel's launches of one shape in one phase. This says which one is offered. */
struct capture_offer {
    struct capture_shape shape;
    uint32_t row; /* its slot; 0 is shared by those that got none */
    bool has_rank;
    char rank[32], phase[1024];
};

/* Which launches `assay` wants to hear of. It is written before the window is sent. */
struct capture_terms {
    int64_t from_ns, until_ns; /* 0 for no limit */
    bool by_row;
};

struct capture_launch {
    bool is_opencl, is_hip, code_is_binary, cooperative, in_graph;
    uint32_t dimensions;
    uint64_t grid[3], block[3], offset[3], shared_bytes;
    uint64_t code_bytes;
    uint64_t owners[2]; /* its module or fat binary, and its CUlibrary */
    uint32_t launch_attribute_count, function_attribute_count;
    struct capture_launch_attribute {
        uint32_t id;
        uint8_t value[64];
    } launch_attributes[CAPTURE_MOST_ATTRIBUTES];
    struct capture_function_attribute {
        int32_t id, value;
    } function_attributes[CAPTURE_MOST_ATTRIBUTES];
    char device[256], architecture[64], options[16 << 10], omission[256];
};

enum capture_argument_kind { PASSED_VALUE, PASSED_BUFFER, PASSED_LOCAL };

enum { CAPTURE_ARGUMENT_TEXT_BYTES = 128 };

struct capture_argument {
    uint32_t kind;
    bool may_be_texture;
    uint64_t bytes;
    uint64_t offset; /* of a value in `data`, or of a buffer in its region */
    uint64_t region; /* the address of a buffer's region; 0 for a null one */
    char name[CAPTURE_ARGUMENT_TEXT_BYTES], type[CAPTURE_ARGUMENT_TEXT_BYTES];
};

enum capture_region_kind {
    REGION_OWN,     /* plain memory of the launch's context, which a kernel can fingerprint */
    REGION_MAPPING, /* the same, and one with any mapping that adjoins it */
    REGION_MANAGED,
    REGION_HOST,
    REGION_OTHER_CONTEXT,
    REGION_OTHER_DEVICE, /* this and the rest can't be saved */
    REGION_IMPORTED,
};

struct capture_region {
    uint64_t address, bytes; /* in OpenCL the address is the cl_mem */
    uint32_t kind;
};

struct capture_window {
    struct capture_kernel kernels[CAPTURE_MOST_KERNELS];
    struct capture_kernel rows[CAPTURE_MOST_ROWS]; /* count only what wasn't offered */
    struct capture_terms terms;
    struct capture_offer offer;
    struct error failure;
    struct capture_launch launch;
    struct fingerprint_recipe recipe;
    char text[64 << 10];
    uint32_t count; /* of the arguments, regions or pieces */
    struct capture_argument arguments[CAPTURE_MOST_ARGUMENTS];
    struct memory_piece pieces[CAPTURE_MOST_PIECES];
    union {
        alignas(4096) char data[CAPTURE_DATA_BYTES]; /* all that mmap is sure to give */
        struct capture_region regions[CAPTURE_DATA_BYTES / sizeof(struct capture_region)];
    };
};

#endif
