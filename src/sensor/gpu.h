/* The sensors of NVIDIA GPUs, read from outside the program through NVML. */
#ifndef ASSAY_SENSOR_GPU_H
#define ASSAY_SENSOR_GPU_H

#include <sys/types.h>

#include "driver/nvml.h"
#include "event/event.h"

struct gpu_sensors {
    struct nvml nvml;
    char driver_version[NVML_TEXT_BYTES];
    size_t count;
    struct event_gpu gpus[EVENT_MAX_DEVICES];
    struct {
        nvml_device handle;
        char name[NVML_TEXT_BYTES], uuid[NVML_TEXT_BYTES];
    } details[EVENT_MAX_DEVICES];
};

enum status gpu_sensors_open(struct gpu_sensors *sensors, struct error *error);

/* Says which of the processes on a GPU are the program's. */
struct process_filter {
    bool (*is_own)(void *self, pid_t pid);
    void *self;
};

/* Takes every reading. For each that fails, `faults` says why. */
void gpu_sensors_read(const struct gpu_sensors *sensors, size_t index, struct process_filter filter,
                      struct event_gpu_sample *sample, const char *faults[READING_COUNT]);

/*
 * The GPU that a program's device is, or NULL. APIs number devices each in their own way, so they
 * are paired by UUID, or failing that (a MIG slice, most OpenCL drivers) by PCI address.
 */
const struct event_gpu *gpu_of_device(const struct event_gpu *gpus, size_t count,
                                      const struct event_device *device);

#endif
