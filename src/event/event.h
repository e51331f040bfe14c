/*
 * The event format: what the agent sends, and what a record's raw streams hold.
 *
 * This is a released file format. Types and fields are only ever added. A reader skips the types
 * that it doesn't know, and reads the fields that an older writer left out as zero. Numbers are
 * little-endian, sizes are multiples of 8, and times are CLOCK_MONOTONIC nanoseconds.
 *
 * An event is its header, its fixed fields, and then any text, with a NUL after each string.
 */
#ifndef ASSAY_EVENT_EVENT_H
#define ASSAY_EVENT_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum event_type {
    /* events.zst */
    EVENT_RUN_START = 1,
    EVENT_RUN_END = 2,
    EVENT_PROCESS = 3,
    EVENT_PROGRESS = 4,
    EVENT_NAME = 5,
    EVENT_SCOPE = 6,
    EVENT_TOTALS = 7,
    EVENT_COUNTER = 8,
    EVENT_DIGEST = 9,
    EVENT_DEVICE = 10,
    EVENT_NOTICE = 11,
    EVENT_RANGE_EDGE = 12,
    EVENT_VERSION = 13,
    EVENT_OUTPUT = 14,
    EVENT_TRIAL = 15,
    EVENT_FILE_CHECK = 16,
    EVENT_TRIALS_END = 17,
    EVENT_SNAPSHOT = 18,
    EVENT_WINDOW_EDGE = 19,
    EVENT_COUNTING = 24,
    /* kernels.zst */
    EVENT_KERNEL_NAME = 32,
    EVENT_ACTIVITY = 33,
    EVENT_PHASE_EDGE = 34,
    /* samples.zst */
    EVENT_HOST_SAMPLE = 64,
    EVENT_GPU = 65,
    EVENT_GPU_SAMPLE = 66,
    EVENT_SENSOR_FAULT = 67,
    EVENT_IDLE_POWER = 68,
    EVENT_RANK_SAMPLE = 72,
    /* memory.zst; see memory.h */
    EVENT_OWNER = 96,
    EVENT_MODULE = 97,
    EVENT_SITE = 98,
    EVENT_FRAME = 99,
    EVENT_POSTING = 100,
    EVENT_MEMORY_READING = 101,
    EVENT_MOMENT = 102,
    /* memory.zst too; see python.h */
    EVENT_PYTHON_FRAME = 112,
    EVENT_PYTHON_LINE = 113,
    EVENT_PYTHON_FAULT = 114,
    EVENT_LINE_WAITS = 115,
    EVENT_LINE_BYTES = 116,
    EVENT_ALLOCATOR = 117,
    /* journal.zst and index.zst; see record/journal.c and record/chunks.c */
    EVENT_JOURNAL_PIECE = 128,
    EVENT_CHUNK = 129,
};

#define EVENT_MAX_BYTES 65528

struct event {
    uint8_t type;
    uint8_t fixed_words; /* the header and fixed fields, in units of 8 bytes; text follows */
    uint16_t size;       /* of the whole event */
    uint32_t process;    /* whose agent sent it, counted from 1; 0 for Assay's own */
};

/* Limits on the numbers that a process gives to things. */
#define EVENT_MAX_NAMES 4096
#define EVENT_MAX_SCOPES 16384
#define EVENT_MAX_KERNELS 65536
#define EVENT_MAX_DEVICES 64
#define EVENT_MAX_DEPTH 64

enum run_flag {
    RUN_AGENT = 1,
    RUN_KERNELS = 2,
    RUN_BUILT_WITHOUT_CUDA = 4,
    RUN_UNCOUNTED = 8,
    RUN_LEDGER = 16,
    RUN_ENERGY = 32,
    RUN_COUNTERS = 64,
    RUN_PYTHON_LINES = 4096,
};

/* Text: the name given to --range, or nothing; then the metrics asked for, between commas. */
struct event_run_start {
    struct event header;
    int64_t time_ns;
    uint64_t flags;                /* enum run_flag */
    int64_t delay_ns, duration_ns; /* of the window that was asked for; 0 if not given */
};

struct event_run_end {
    struct event header;
    int64_t time_ns;
    int64_t cpu_ns;          /* of the whole process tree */
    uint64_t peak_rss_bytes; /* of its largest single process */
    int32_t exit_code;
    int32_t signal;
    int32_t start_errno; /* the program never ran */
    uint32_t timed_out;
    uint32_t processes;
    uint32_t left_running;
    int64_t interruption; /* the signal to Assay for which the program was ended, or 0 */
    uint32_t dismissed;   /* Assay had what it came for and ended the program: --exit-after */
    int32_t stop_signal;  /* by which the user asked the program to stop, or 0 */
};

enum { RUN_EXIT_NOT_EXECUTABLE = 126, RUN_EXIT_NOT_FOUND = 127 };

/* As a shell, and `timeout`, would give it. A program that was dismissed hasn't failed. */
int run_exit_status(const struct event_run_end *end);

enum window_edge { WINDOW_OPENED = 1, WINDOW_CLOSED = 2 };

/*
 * Of --delay and --duration. Every process's totals are sent just before it, as of its time. A
 * window that is still open when the program ends has no second edge.
 */
struct event_window_edge {
    struct event header;
    uint64_t edge; /* enum window_edge */
    int64_t time_ns;
    int64_t cpu_ns; /* of the whole tree so far */
};

/* An agent has attached. Text: the process's name. */
struct event_process {
    struct event header;
    int64_t time_ns;
    int64_t pid;
};

/* A process's state, each second in which it changed. Without a process: Assay is still there. */
struct event_progress {
    struct event header;
    int64_t time_ns;
    int64_t first_work_ns; /* its first launch, or 0 */
    int64_t first_copy_ns;
    int64_t last_work_ns; /* its latest launch, copy or end of a wait */
    uint64_t dropped_events;
};

/* Text: the name of a phase, counter or digest. Name 0 is none. */
struct event_name {
    struct event header;
    uint64_t id;
};

/* A scope is a stack of open phases: its parent's and one more. Scope 0 is the empty stack. */
struct event_scope {
    struct event header;
    uint32_t id;
    uint16_t parent;
    uint16_t name;
};

#define SCOPE_UNKNOWN UINT16_MAX

enum tally {
    TALLY_ENTRIES, /* of the scope's innermost phase */
    TALLY_HOST_NS, /* likewise; includes the phases inside it, unlike the tallies below */
    TALLY_LAUNCHES,
    TALLY_GRAPH_LAUNCHES,
    TALLY_GRAPH_KERNELS,
    TALLY_CAPTURED_LAUNCHES,
    TALLY_COPIES,
    TALLY_BYTES_TO_DEVICE,
    TALLY_BYTES_TO_HOST,
    TALLY_BYTES_ON_DEVICE,
    TALLY_WAITS,
    TALLY_SYNC_WAIT_NS,
    TALLY_COPY_WAIT_NS,
    TALLY_BLOCKING_BYTES, /* moved by the copies that the host waited for */
    TALLY_EARLY_WAITS,    /* those of the waits that ended before the process's first launch */
    TALLY_EARLY_WAIT_NS,
    TALLY_COUNT
};

/* What a scope added since its last totals. */
struct event_totals {
    struct event header;
    uint64_t scope;
    int64_t added[TALLY_COUNT];
};

/* The counter that holds simulated seconds has no name. */
#define COUNTER_SIMULATED 0

/* A counter's total so far in one scope. */
struct event_counter {
    struct event header;
    uint32_t scope;
    uint32_t name;
    double total;
};

/* An output's hash so far. */
struct event_digest {
    struct event header;
    uint64_t name;
    uint64_t bytes;
    uint64_t high, low;
};

enum device_api { API_CUDA = 1, API_OPENCL = 2, API_HIP = 3 };

#define PCI_UNKNOWN UINT32_MAX

static inline uint32_t pci_address(uint32_t domain, uint32_t bus, uint32_t device)
{
    return domain << 16 | bus << 8 | device;
}

/* The process uses a device. Text: its name. */
struct event_device {
    struct event header;
    int64_t time_ns;
    uint8_t uuid[16]; /* zeros if unknown */
    uint32_t pci;     /* pci_address */
    uint16_t index;   /* within this process */
    uint8_t api;      /* enum device_api */
    uint8_t is_gpu;
};

enum notice {
    NOTICE_HOOKED = 1,        /* from here on this process's calls are seen. Text: the API */
    NOTICE_BLIND = 2,         /* some calls went unseen, so counts are unknown. Text: why */
    NOTICE_NO_KERNELS = 3,    /* kernels can't be timed. Text: why */
    NOTICE_LOST_KERNELS = 4,  /* `count` activity records were lost */
    NOTICE_NO_RANGE_END = 5,  /* the range's device work can't be followed. Text: why */
    NOTICE_INEXACT_GRAPH = 6, /* what a graph runs can't be known from the host */
    NOTICE_TOTALS_LOST = 7,   /* a table is full, so phases and counters are unknown. Text: which */
    NOTICE_REMARK = 8,        /* for the reader; it changes no figure */
    NOTICE_RIVAL = 9,         /* another profiler is in the program. Text: its library */
    NOTICE_NO_LEDGER = 10,    /* the ledger missed something. Text: why */
    NOTICE_NO_COPIES = 11,    /* some copies weren't measured. Text: why */
};

struct event_notice {
    struct event header;
    uint64_t kind; /* enum notice */
    uint64_t count;
};

enum range_edge {
    RANGE_BEGIN = 1,
    RANGE_HOST_END = 2,
    RANGE_DONE = 3, /* the device work of one occurrence has completed */
};

struct event_range_edge {
    struct event header;
    uint64_t edge; /* enum range_edge */
    int64_t time_ns;
    int64_t cpu_ns;          /* of this process */
    uint64_t rss_bytes;      /* 0 if it wasn't read at this edge */
    uint64_t peak_rss_bytes; /* since the process began */
};

/* Text: a component's name, then its version. */
struct event_version {
    struct event header;
};

/* Some of what the program wrote. The bytes follow, padded to whole words. */
struct event_output {
    struct event header;
    uint32_t fd; /* 1 or 2 */
    uint32_t length;
};

/* In a comparison, this comes before each run's events. They are all in events.zst. */
struct event_trial {
    struct event header;
    uint32_t arm, condition;
    uint32_t round, warmup;
    double resident_share; /* of the file whose cache state is set; negative if unknown */
};

enum file_check { FILE_AGREES = 1, FILE_DIFFERS = 2, FILE_NOT_WRITTEN = 3 };

/* A run's file against the baseline's first. Text: the path, then how it differs. */
struct event_file_check {
    struct event header;
    uint32_t run;     /* from 0 */
    uint32_t outcome; /* enum file_check */
};

enum trials_end {
    TRIALS_DONE = 1,
    TRIALS_OUT_OF_TIME = 2,
    TRIALS_INTERRUPTED = 3,
    TRIALS_BROKEN = 4, /* by something other than a run. Text: what */
};

struct event_trials_end {
    struct event header;
    uint32_t reason;       /* enum trials_end */
    uint32_t changed_arms; /* a bit for each whose executable or script changed meanwhile */
};

#define EVENT_MAX_SNAPSHOT_BYTES (1 << 20)

/* Text: a piece of a snapshot's reading. A length of 0 stands for one that couldn't be sent. */
struct event_snapshot {
    struct event header;
    int64_t time_ns;
    uint32_t offset, length; /* of this piece, and of the whole */
};

enum counting_step {
    COUNTING_BEGAN = 1,  /* a span in one context. Text: the chip */
    COUNTING_VALUE = 2,  /* of the span that ends next; NaN if it was lost. Text: the metric */
    COUNTING_ENDED = 3,  /* the value is how many calls from outside the range gave it work */
    COUNTING_FAILED = 4, /* some work won't be counted. Text: the cause, then the remedy */
};

/* What the agent does with the hardware counters. */
struct event_counting {
    struct event header;
    uint64_t step; /* enum counting_step */
    double value;
};

/* Text: the symbol, then its demangled form, which `assay` adds. */
struct event_kernel_name {
    struct event header;
    uint64_t id;
};

enum activity {
    ACTIVITY_KERNEL = 1,
    ACTIVITY_COPY = 2,
    ACTIVITY_FILL = 3,
    ACTIVITY_UNTIMED_KERNEL = 4, /* it starts when it was launched, and has no duration */
};

/* One span of work on a device. They arrive in no particular order. */
struct event_activity {
    struct event header;
    int64_t start_ns;
    int64_t duration_ns;
    uint32_t stream;
    uint16_t kernel;
    uint16_t scope; /* in which it was submitted */
    uint8_t kind;   /* enum activity */
    uint8_t device;
    uint8_t from_graph;
    uint8_t unused[5];
};

/* A phase opens or closes on the host. Only traces use these: figures come from the totals. */
struct event_phase_edge {
    struct event header;
    int64_t time_ns;
    uint64_t stack;  /* a thread's phases nest within each value of this */
    uint32_t thread; /* its id; 0 for a phase of the whole process */
    uint16_t name;
    uint8_t opens;
    uint8_t unused;
};

struct event_host_sample {
    struct event header;
    int64_t time_ns;
    int64_t cpu_ns;          /* of the whole tree so far */
    int64_t unmarked_cpu_ns; /* of its processes that don't report range edges themselves */
    uint64_t memory_bytes;   /* shared pages count once; 0 if it wasn't read this time */
};

enum gpu_trait {
    GPU_AMDGPU = 1,      /* its sensors are the amdgpu driver's, and not NVML's */
    GPU_IN_PACKAGE = 2,  /* an APU: its power includes the CPU's, and its memory is the system's */
    GPU_PARTITIONED = 4, /* programs see parts of it as devices */
};

/* A GPU that the sensors know. Text: its name, then its UUID as the vendor spells it. */
struct event_gpu {
    struct event header;
    uint32_t index;
    uint32_t pci;
    uint8_t uuid[16];
    uint64_t total_bytes;
    uint32_t power_limit_mw; /* 0 if unknown */
    uint32_t power_mean_ms;  /* the time over which a power reading is averaged */
    uint64_t traits;         /* enum gpu_trait */
};

enum reading {
    READING_UTILISATION,   /* percent */
    READING_USED_MEMORY,   /* bytes */
    READING_POWER,         /* milliwatts */
    READING_ENERGY,        /* millijoules since the driver was loaded */
    READING_SM_CLOCK,      /* megahertz */
    READING_MEMORY_CLOCK,  /* megahertz */
    READING_TEMPERATURE,   /* degrees Celsius */
    READING_THROTTLE,      /* NVML's mask of reasons */
    READING_PROCESSES,     /* that the driver lists on this GPU */
    READING_OWN_PROCESSES, /* those of them that are the program's */
    READING_OWN_MEMORY,    /* bytes that they hold */
    READING_COUNT
};

struct event_gpu_sample {
    struct event header;
    int64_t time_ns;
    uint32_t gpu;
    uint32_t valid; /* a bit for each reading that succeeded */
    uint64_t values[READING_COUNT];
};

/*
 * A rank that the program has launched was still there at this time. Text: the launcher's name. If
 * the header has a process, that process is part of the rank.
 */
struct event_rank_sample {
    struct event header;
    int64_t time_ns, begin_ns;
    uint64_t job, restarts;
    uint32_t rank, rank_count;
    int64_t cpu_ns;        /* of its processes so far */
    uint64_t memory_bytes; /* of the largest; 0 if neither this nor the CPU time was read */
};

#define FAULT_ALL_READINGS UINT32_MAX

/* The first failure of a reading, or of the sensors as a whole. Text: why. */
struct event_sensor_fault {
    struct event header;
    uint32_t gpu;
    uint32_t reading;
};

/* A GPU at rest, before or after the program. Text: JSON, as in record/energy_raw.h. */
struct event_idle_power {
    struct event header;
    uint8_t uuid[16];
    uint64_t after;
};

/* The header of an event without text. */
#define EVENT_HEADER(event_type, structure)                                                   \
    {                                                                                         \
        .type = (event_type), .fixed_words = sizeof(structure) / 8, .size = sizeof(structure) \
    }

/* Where events go. */
struct event_sink {
    void (*write)(void *self, const struct event *event);
    void *self;
};

/* Room for any event. */
union event_buffer {
    struct event header;
    char bytes[EVENT_MAX_BYTES];
    uint64_t alignment;
};

/*
 * Writes `fixed` and up to two strings (NULL for none) to `out`, which has `capacity` bytes, a
 * multiple of 8. Text that doesn't fit is cut.
 */
void event_compose(void *out, size_t capacity, const struct event *fixed, const char *first,
                   const char *second);

/* Composes an event and writes it to a sink. */
void event_emit(struct event_sink sink, const struct event *fixed, const char *first,
                const char *second);
void event_emit_notice(struct event_sink sink, enum notice kind, const char *text);

/* Writes events that lie one after another in memory. */
void events_replay(const char *events, size_t size, struct event_sink sink);

/* Whether a header's sizes make sense. */
static inline bool event_is_sound(const struct event *header)
{
    return header->size % 8 == 0 && header->fixed_words && header->fixed_words * 8 <= header->size;
}

/* Copies a sound event's fixed fields into a structure of this version. */
void event_read(const struct event *event, void *structure, size_t size);
#define EVENT_READ(event, variable) event_read(event, &(variable), sizeof(variable))

/* A sound event's string number `index`; "" if it has none. */
const char *event_text(const struct event *event, unsigned index);

#endif
