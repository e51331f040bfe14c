/*
 * The simulation on a GPU with no wait in a step. One graph runs a batch of steps, and the host
 * reads each batch's spikes while the device runs the next.
 */
#include "backend.h"
#include "cuda_support.h"
#include "kernels.h"
#include "kernels_tuned.h"
#include "support.h"

#include <stdlib.h>

enum { BATCH_WINDOWS = 4, BATCH_STEPS = BATCH_WINDOWS * WINDOW_STEPS };

/* One is read by the host while the device fills the other. */
enum { READBACK_COUNT = 2 };

/* The results of BATCH_STEPS steps. */
struct batch {
    uint32_t *raster;
    uint32_t *contributions;
};

struct readback {
    struct batch batch; /* pinned */
    cudaEvent_t arrived;
};

struct tuned {
    cudaStream_t stream;
    cudaGraphExec_t graph;
    struct simulation simulation;
    size_t row_words;
    struct batch batch; /* on the device */
    struct readback readbacks[READBACK_COUNT];
    uint32_t *fired; /* on the host, with room for every neuron */
};

/* Setting up */

static void *zeroed_device_array(size_t count, size_t item_bytes)
{
    void *array = device_array(count, item_bytes);
    require(cudaMemset(array, 0, count * item_bytes), "clear device memory");
    return array;
}

static struct batch new_batch(const struct tuned *tuned, void *(*new_array)(size_t, size_t))
{
    return (struct batch){
        .raster = new_array(BATCH_STEPS * tuned->row_words, sizeof(uint32_t)),
        .contributions = new_array(BATCH_STEPS, sizeof(uint32_t)),
    };
}

static void launch_batch(const struct tuned *tuned)
{
    const struct batch batch = tuned->batch;
    require(cudaMemsetAsync(batch.contributions, 0, BATCH_STEPS * sizeof(uint32_t), tuned->stream),
            "clear the counts");
    for (uint32_t row = 0; row < BATCH_STEPS; row += WINDOW_STEPS) {
        /* The first window follows the last one of the batch before, which is still in place. */
        const uint32_t last_row = (row + BATCH_STEPS - WINDOW_STEPS) % BATCH_STEPS;
        require(launch_scatter(tuned->stream, tuned->simulation,
                               batch.raster + last_row * tuned->row_words,
                               batch.contributions + row),
                "deliver the spikes");
        require(launch_window(tuned->stream, tuned->simulation, row,
                              batch.raster + row * tuned->row_words),
                "update the neurons");
    }
    require(launch_tick(tuned->stream, tuned->simulation, BATCH_STEPS), "advance the clock");
}

static cudaGraphExec_t capture_batch(const struct tuned *tuned)
{
    cudaGraph_t captured;
    require(cudaStreamBeginCapture(tuned->stream, cudaStreamCaptureModeThreadLocal),
            "begin capturing a graph");
    launch_batch(tuned);
    require(cudaStreamEndCapture(tuned->stream, &captured), "capture a graph");

    cudaGraphExec_t graph;
    require(cudaGraphInstantiateWithFlags(&graph, captured, 0), "instantiate the graph");
    cudaGraphDestroy(captured);
    /* Otherwise the first launch would do this, inside the timed loop. */
    require(cudaGraphUpload(graph, tuned->stream), "upload the graph");
    return graph;
}

static void *tuned_open(const struct network *network, uint32_t seed)
{
    const uint32_t neuron_count = network->neuron_count;
    struct tuned *tuned = allocate(1, sizeof *tuned);
    require(cudaStreamCreate(&tuned->stream), "create a stream");
    tuned->simulation = (struct simulation){
        .seed = seed,
        .network = upload_network(network),
        .neurons = device_array(neuron_count, sizeof(struct neuron)),
        .input_synapses = zeroed_device_array((size_t)WINDOW_STEPS * neuron_count, sizeof(int32_t)),
        .clock_steps = zeroed_device_array(1, sizeof(uint32_t)),
    };

    tuned->row_words = row_words(neuron_count);
    tuned->batch = new_batch(tuned, zeroed_device_array);
    for (int i = 0; i < READBACK_COUNT; i++) {
        tuned->readbacks[i].batch = new_batch(tuned, pinned_array);
        require(cudaEventCreateWithFlags(&tuned->readbacks[i].arrived, cudaEventDisableTiming),
                "create an event");
    }
    tuned->fired = allocate(neuron_count, sizeof *tuned->fired);

    const struct workspace work = {.stream = tuned->stream};
    require(launch_rest(work, tuned->simulation.neurons, neuron_count), "put the neurons at rest");
    tuned->graph = capture_batch(tuned);
    require(cudaDeviceSynchronize(), "finish setting up");
    return tuned;
}

/* Running */

static const struct readback *readback_for(const struct tuned *tuned, uint32_t step)
{
    return &tuned->readbacks[step / BATCH_STEPS % READBACK_COUNT];
}

static void queue_copy(const struct tuned *tuned, uint32_t *to, const uint32_t *from, size_t count)
{
    require(cudaMemcpyAsync(to, from, count * sizeof *from, cudaMemcpyDeviceToHost, tuned->stream),
            "read a batch back");
}

/* The graph always runs whole. Steps beyond the end can't affect earlier ones, and aren't read. */
static void queue_batch(const struct tuned *tuned, uint32_t first_step, uint32_t steps)
{
    if (first_step >= steps)
        return;
    const uint32_t rows = steps - first_step < BATCH_STEPS ? steps - first_step : BATCH_STEPS;
    const struct readback *readback = readback_for(tuned, first_step);
    require(cudaGraphLaunch(tuned->graph, tuned->stream), "launch the graph");
    queue_copy(tuned, readback->batch.raster, tuned->batch.raster, rows * tuned->row_words);
    queue_copy(tuned, readback->batch.contributions, tuned->batch.contributions, rows);
    require(cudaEventRecord(readback->arrived, tuned->stream), "mark the end of a batch");
}

static struct fired list_fired(const uint32_t *row, size_t words, uint32_t *neurons)
{
    uint32_t count = 0;
    for (size_t word = 0; word < words; word++) {
        for (uint32_t bits = row[word]; bits; bits &= bits - 1)
            neurons[count++] = word * NEURONS_PER_WORD + __builtin_ctz(bits);
    }
    return (struct fired){neurons, count};
}

static struct step_result tuned_collect(void *state, uint32_t step, uint32_t steps)
{
    const struct tuned *tuned = state;
    const struct readback *readback = readback_for(tuned, step);
    const uint32_t row = step % BATCH_STEPS;
    if (step == 0)
        queue_batch(tuned, 0, steps);
    if (row == 0) {
        queue_batch(tuned, step + BATCH_STEPS, steps);
        require(cudaEventSynchronize(readback->arrived), "finish a batch of steps");
    }
    const uint32_t *bits = readback->batch.raster + row * tuned->row_words;
    return (struct step_result){
        .fired = list_fired(bits, tuned->row_words, tuned->fired),
        .contributions = readback->batch.contributions[row],
    };
}

static void tuned_close(void *state)
{
    struct tuned *tuned = state;
    cudaGraphExecDestroy(tuned->graph);
    free(tuned->fired);
    for (int i = 0; i < READBACK_COUNT; i++) {
        cudaEventDestroy(tuned->readbacks[i].arrived);
        cudaFreeHost(tuned->readbacks[i].batch.contributions);
        cudaFreeHost(tuned->readbacks[i].batch.raster);
    }
    cudaFree(tuned->batch.contributions);
    cudaFree(tuned->batch.raster);
    cudaFree(tuned->simulation.clock_steps);
    cudaFree(tuned->simulation.input_synapses);
    cudaFree(tuned->simulation.neurons);
    free_uploaded_network(tuned->simulation.network);
    cudaStreamDestroy(tuned->stream);
    free(tuned);
}

const struct backend tuned_backend = {
    .name = "cuda",
    .open = tuned_open,
    .collect = tuned_collect,
    .close = tuned_close,
};
