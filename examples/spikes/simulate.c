/* The simulation's loop, and the marks that tell Assay what it is doing. */
#include "simulate.h"

#include "model.h"

#include <assay/marks.h>

#include <time.h>

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3

enum { BATCH_SPIKES = 4096 };

struct spike {
    uint32_t step;
    uint32_t neuron;
};

/* Spikes are digested a batch at a time, so a long run needs no more memory than a short one. */
struct recorder {
    struct outcome outcome;
    uint32_t forced_count;
    size_t batch_count;
    struct spike batch[BATCH_SPIKES];
};

static void digest_batch(struct recorder *recorder)
{
    const uint8_t *bytes = (const uint8_t *)recorder->batch;
    const size_t size = recorder->batch_count * sizeof *recorder->batch;
    uint64_t digest = recorder->outcome.digest;
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ bytes[i]) * FNV_PRIME;
    recorder->outcome.digest = digest;
    assay_digest("spikes", bytes, size);
    recorder->batch_count = 0;
}

static void record(struct recorder *recorder, uint32_t step, struct fired fired)
{
    for (uint32_t i = 0; i < fired.count; i++) {
        if (recorder->batch_count == BATCH_SPIKES)
            digest_batch(recorder);
        recorder->batch[recorder->batch_count++] = (struct spike){step, fired.neurons[i]};
        recorder->outcome.unforced_spikes += fired.neurons[i] >= recorder->forced_count;
    }
    recorder->outcome.spikes += fired.count;
}

/* Returns the step's contributions. */
static uint32_t run_phases(const struct backend *backend, void *state, uint32_t step,
                           struct recorder *recorder)
{
    assay_phase_begin("update");
    backend->update(state);
    assay_phase_end();

    assay_phase_begin("force");
    backend->force(state, step);
    assay_phase_end();

    assay_phase_begin("list");
    record(recorder, step, backend->list(state, step));
    assay_phase_end();

    assay_phase_begin("deliver");
    const uint32_t contributions = backend->deliver(state, step);
    assay_phase_end();
    return contributions;
}

static void run_step(const struct backend *backend, void *state, uint32_t step, uint32_t steps,
                     struct recorder *recorder)
{
    uint32_t contributions;
    if (backend->collect) {
        const struct step_result result = backend->collect(state, step, steps);
        record(recorder, step, result.fired);
        contributions = result.contributions;
    } else {
        contributions = run_phases(backend, state, step, recorder);
    }

    recorder->outcome.contributions += contributions;
    assay_count("contributions", contributions);
    assay_count("steps", 1);
    assay_simulated(1e-3 / STEPS_PER_MS);
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

struct outcome simulate(const struct backend *backend, void *state, uint32_t neuron_count,
                        uint32_t steps)
{
    struct recorder recorder = {
        .outcome.digest = FNV_OFFSET_BASIS,
        .forced_count = forced_population(neuron_count),
    };

    const double start_seconds = now_seconds();
    assay_phase_begin("simulate");
    for (uint32_t step = 0; step < steps; step++)
        run_step(backend, state, step, steps, &recorder);
    if (backend->finish)
        backend->finish(state);
    digest_batch(&recorder);
    assay_phase_end();

    recorder.outcome.loop_seconds = now_seconds() - start_seconds;
    return recorder.outcome;
}
