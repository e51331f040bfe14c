/*
 * A CUDA program of known truth: cuda-truth MODE [SECONDS].
 *
 * Each mode does a known amount of one kind of work, then prints what an audit of it must say. It
 * fails if any CUDA call does, which is how a test sees that the agent has harmed it.
 */
#include <assay/marks.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <poll.h>
#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#include "truth.h"

#define CHECK(call) require((call) == 0, #call)

constexpr size_t KIB = 1024;
constexpr size_t MIB = 1024 * KIB;

static Truth truth;
static double duration_seconds = 1.2; // of the modes that loop; several periods of every sensor
static std::atomic<unsigned> expected_executions;

__device__ unsigned executions;

__global__ void count_execution()
{
    atomicAdd(&executions, 1U);
}

__global__ void do_nothing()
{
}

// The global timer counts nanoseconds whatever the clock rate, so the duration is known.
__global__ void spin(unsigned long long nanoseconds)
{
    unsigned long long start;
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (now - start < nanoseconds);
}

__global__ void draw_power(float *results)
{
    float value = threadIdx.x;
    for (int round = 0; round < 100000; round++)
        value = fmaf(value, -0.999f, 1.5f);
    results[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

/* Helpers */

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    std::fprintf(stderr, "cuda-truth: failed: %s (%s)\n", what,
                 cudaGetErrorString(cudaGetLastError()));
    std::exit(1);
}

// On Linux this is CLOCK_MONOTONIC, so a test can compare it with its own clock.
static double now_seconds()
{
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now).count();
}

static void sleep_for(double seconds)
{
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

template <typename Work> static double timed(Work work)
{
    const double start = now_seconds();
    work();
    return now_seconds() - start;
}

template <typename Work> static void in_phase(const char *name, Work work)
{
    assay_phase_begin(name);
    work();
    assay_phase_end();
}

template <typename Work> static void repeat(int times, Work work)
{
    for (int index = 0; index < times; index++)
        work();
}

template <typename Work> static double repeat_for_duration(Work work)
{
    double times = 0;
    for (const double end = now_seconds() + duration_seconds; now_seconds() < end; times++)
        work();
    return times;
}

static std::string phase_path(const char *phase, const char *figure)
{
    return std::string("phases[") + phase + "]." + figure;
}

static char *device_buffer(size_t bytes)
{
    char *buffer = nullptr;
    CHECK(cudaMalloc(&buffer, bytes));
    return buffer;
}

static char *pinned_buffer(size_t bytes)
{
    char *buffer = nullptr;
    CHECK(cudaMallocHost(&buffer, bytes));
    return buffer;
}

// Non-blocking, so that waiting on the default stream doesn't cover its work by accident.
static cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static cudaGraphExec_t end_capture(cudaStream_t stream)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

static void launch_counted(cudaStream_t stream = nullptr)
{
    count_execution<<<1, 1, 0, stream>>>();
    expected_executions++;
}

static void launch_spin(double seconds, cudaStream_t stream = nullptr)
{
    spin<<<1, 1, 0, stream>>>(static_cast<unsigned long long>(seconds * 1e9));
}

// The device is the witness for the counts. Asking it costs one copy of four bytes and two waits.
static void confirm_executions()
{
    unsigned seen = 0;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyFromSymbol(&seen, executions, sizeof seen));
    require(seen == expected_executions, "the device ran every kernel once");
}

// Loading a kernel at its first launch can wait for the device, which would spoil known times.
static void load_kernels()
{
    cudaFuncAttributes attributes;
    CHECK(cudaFree(nullptr));
    CHECK(cudaFuncGetAttributes(&attributes, count_execution));
    CHECK(cudaFuncGetAttributes(&attributes, do_nothing));
    CHECK(cudaFuncGetAttributes(&attributes, spin));
    CHECK(cudaFuncGetAttributes(&attributes, draw_power));
}

/* Counts */

static void launch_through_driver()
{
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    const char *symbol = "cuLaunchKernel_ptsz";
#else
    const char *symbol = "cuLaunchKernel";
#endif
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(driver, symbol));
    cudaFunction_t function = nullptr;
    require(launch != nullptr, symbol);
    CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void *>(count_execution)));
    CHECK(launch(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    expected_executions++;
}

static void launch_cooperatively()
{
    const void *kernel = reinterpret_cast<const void *>(count_execution);
    CHECK(cudaLaunchCooperativeKernel(kernel, dim3(1), dim3(1), nullptr, 0, nullptr));
    expected_executions++;
}

static void launch_with_attributes()
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributePriority;
    cudaLaunchConfig_t configuration = {};
    configuration.gridDim = dim3(1);
    configuration.blockDim = dim3(1);
    configuration.attrs = &attribute;
    configuration.numAttrs = 1;
    CHECK(cudaLaunchKernelEx(&configuration, count_execution));
    expected_executions++;
}

// The threads end at once, so their last counts must outlive them.
static void launch_from_threads()
{
    std::vector<std::thread> threads;
    repeat(4, [&] { threads.emplace_back([] { repeat(500, [] { launch_counted(); }); }); });
    for (std::thread &thread : threads)
        thread.join();
}

static void launch_phase(const char *name, int times, void (*launch)())
{
    const unsigned before = expected_executions;
    in_phase(name, [&] { repeat(times, launch); });
    truth.exact[phase_path(name, "launches")] = expected_executions - before;
}

static void run_launches()
{
    launch_phase("chevrons", 1000, [] { launch_counted(); });
    launch_phase("driver", 200, launch_through_driver);
    launch_phase("cooperative", 30, launch_cooperatively);
    launch_phase("attributes", 40, launch_with_attributes);
    launch_phase("thread-stream", 57, [] { launch_counted(cudaStreamPerThread); });
    launch_phase("threads", 1, launch_from_threads);
    confirm_executions();
    truth.exact["launches"] = expected_executions;
    truth.exact["graph_launches"] = 0;
    truth.exact["kernels[count_execution].count"] = expected_executions;
    truth.exact["device_time.kernel_records"] = expected_executions;
}

static void run_graph()
{
    const int nodes = 5;
    const int replays = 20;
    const int direct = 3;
    char *host = pinned_buffer(MIB);
    char *device = device_buffer(2 * MIB);
    const cudaStream_t stream = new_stream();

    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device, host, 4 * KIB, cudaMemcpyHostToDevice, stream));
    repeat(nodes, [&] { count_execution<<<1, 1, 0, stream>>>(); });
    CHECK(cudaMemcpyAsync(device + MIB, device, 8 * KIB, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaMemcpyAsync(host, device, 2 * KIB, cudaMemcpyDeviceToHost, stream));
    const cudaGraphExec_t graph = end_capture(stream);

    in_phase("replay", [&] { repeat(replays, [&] { CHECK(cudaGraphLaunch(graph, stream)); }); });
    expected_executions += nodes * replays;
    repeat(direct, [&] { launch_counted(stream); });
    confirm_executions();

    truth.exact = {
        {"launches", direct},
        {"captured_launches", nodes},
        {"graph_launches", replays},
        {"graph_kernel_launches", nodes * replays},
        {"phases[replay].graph_launches", replays},
        {"phases[replay].launches", 0},
        {"phases[replay].copied_bytes", replays * 14 * KIB},
        {"copies.count", replays * 3 + 1},
        {"copies.host_to_device_bytes", replays * 4 * KIB},
        {"copies.device_to_device_bytes", replays * 8 * KIB},
        {"copies.device_to_host_bytes", replays * 2 * KIB + sizeof(unsigned)},
        {"kernels[count_execution].count", nodes * replays + direct},
    };
    truth.at_least["phases[replay].device_seconds"] = nodes * replays * 1e-7;
}

// Every copy has its own size, so a wrong total says which one was missed.
static void copy_every_way(const char *direction, char *to, const char *from, cudaMemcpyKind kind,
                           size_t unit_bytes)
{
    const cudaStream_t stream = new_stream();
    const size_t pitch = 4 * KIB;
    in_phase(direction, [&] {
        CHECK(cudaMemcpy(to, from, unit_bytes, kind));
        CHECK(cudaMemcpy(to, from, 2 * unit_bytes, cudaMemcpyDefault));
        CHECK(cudaMemcpyAsync(to, from, 4 * unit_bytes, kind, stream));
        CHECK(cudaMemcpyAsync(to, from, 8 * unit_bytes, cudaMemcpyDefault, stream));
        CHECK(cudaMemcpy2D(to, pitch, from, pitch, unit_bytes, 16, kind));
        CHECK(cudaMemcpy2DAsync(to, pitch, from, pitch, unit_bytes, 32, cudaMemcpyDefault, stream));
    });
    CHECK(cudaDeviceSynchronize());
    const size_t bytes = (1 + 2 + 4 + 8 + 16 + 32) * unit_bytes;
    truth.exact[phase_path(direction, "copied_bytes")] += bytes;
    truth.exact[std::string("copies.") + direction + "_bytes"] += bytes;
    truth.exact["copies.bytes"] += bytes;
    truth.exact["copies.count"] += 6;
}

static void run_copies()
{
    std::vector<char> pageable(MIB);
    char *pinned = pinned_buffer(MIB);
    char *device = device_buffer(MIB);
    copy_every_way("host_to_device", device, pageable.data(), cudaMemcpyHostToDevice, 1);
    copy_every_way("host_to_device", device, pinned, cudaMemcpyHostToDevice, 1000);
    copy_every_way("device_to_host", pageable.data(), device, cudaMemcpyDeviceToHost, 2);
    copy_every_way("device_to_host", pinned, device, cudaMemcpyDeviceToHost, 2000);
    copy_every_way("device_to_device", device_buffer(MIB), device, cudaMemcpyDeviceToDevice, 3000);
    truth.exact["launches"] = 0;
}

/* Waits */

template <typename Wait> static void wait_behind_kernel(const char *name, Wait wait)
{
    double seconds = 0;
    launch_spin(0.1);
    in_phase(name, [&] { seconds = timed([&] { CHECK(wait()); }); });
    truth.exact[phase_path(name, "waits")] = 1;
    truth.exact["waits.count"] += 1;
    truth.close[phase_path(name, "wait_seconds")] = seconds;
    truth.close["waits.seconds"] += seconds;
}

static cudaError_t wait_for_event()
{
    cudaEvent_t event = nullptr;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event));
    return cudaEventSynchronize(event);
}

static void run_waits()
{
    const auto up = cudaMemcpyHostToDevice;
    const auto down = cudaMemcpyDeviceToHost;
    const size_t large = 64 * MIB; // more than the driver can stage without waiting
    std::vector<char> storage(large);
    char *pageable = storage.data();
    char *pinned = pinned_buffer(MIB);
    char *device = device_buffer(large);

    in_phase("no-wait", [&] {
        CHECK(cudaMemcpyAsync(device, pinned, MIB, up));
        CHECK(cudaMemcpyAsync(pinned, device, MIB, down));
        CHECK(cudaMemcpyAsync(device, pageable, KIB, up));
        CHECK(cudaMemcpy(device + MIB, device, MIB, cudaMemcpyDeviceToDevice));
    });
    truth.exact["phases[no-wait].waits"] = 0;

    wait_behind_kernel("device", [] { return cudaDeviceSynchronize(); });
    wait_behind_kernel("stream", [] { return cudaStreamSynchronize(nullptr); });
    wait_behind_kernel("event", wait_for_event);
    wait_behind_kernel("download", [&] { return cudaMemcpy(pageable, device, KIB, down); });
    wait_behind_kernel("upload", [&] { return cudaMemcpy(device, pinned, MIB, up); });
    wait_behind_kernel("async-down", [&] { return cudaMemcpyAsync(pageable, device, KIB, down); });
    wait_behind_kernel("async-up", [&] { return cudaMemcpyAsync(device, pageable, large, up); });
}

/* Device time and ranges */

static void run_kernel_times()
{
    const cudaStream_t streams[] = {new_stream(), new_stream()};
    in_phase("serial", [] { repeat(10, [] { launch_spin(0.01); }); });
    CHECK(cudaDeviceSynchronize());
    const double gap_seconds = timed([] { sleep_for(0.3); });
    in_phase("overlap", [&] {
        for (const cudaStream_t stream : streams)
            launch_spin(0.2, stream);
    });
    CHECK(cudaDeviceSynchronize());

    truth.exact["kernels[spin].count"] = 12;
    truth.close = {
        {"kernels[spin].device_seconds", 0.5},    {"phases[serial].device_seconds", 0.1},
        {"phases[overlap].device_seconds", 0.2},  {"device_time.kernel_seconds", 0.5},
        {"device_time.kernel_busy_seconds", 0.3}, {"device_time.longest_gap_seconds", gap_seconds},
    };
}

// The host sleeps past the end of the kernel, so no wait of the program's tells when it ended.
static void run_late_range()
{
    const cudaStream_t stream = new_stream();
    repeat(7, [&] { launch_counted(stream); });
    CHECK(cudaDeviceSynchronize());
    in_phase("work", [&] { launch_spin(1.0, stream); });
    sleep_for(1.4);
    launch_counted(stream);
    confirm_executions();
    truth.exact = {{"launches", 1}, {"range.count", 1}, {"device_time.kernel_records", 1}};
    truth.close = {{"wall_seconds", 1.0}, {"device_time.kernel_seconds", 1.0}};
}

// An event recorded on this stream, or a wait for it, would now break the capture.
static void run_range_in_capture()
{
    const cudaStream_t stream = new_stream();
    in_phase("work", [&] {
        launch_counted(stream);
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        repeat(3, [&] { launch_counted(stream); });
    });
    sleep_for(0.3); // time for a thread of the agent's to break it too
    launch_counted(stream);
    CHECK(cudaGraphLaunch(end_capture(stream), stream));
    confirm_executions();
    truth.exact = {{"launches", 1}, {"range.count", 1}, {"graph_launches", 0}};
}

// Destroying a stream returns at once and leaves its work running.
static void run_range_destroys_stream()
{
    const cudaStream_t stream = new_stream();
    in_phase("work", [&] {
        launch_spin(0.5, stream);
        CHECK(cudaStreamDestroy(stream));
    });
    sleep_for(0.8);
    confirm_executions();
    truth.exact = {{"launches", 1}, {"range.count", 1}};
    truth.close["wall_seconds"] = 0.5;
}

static void run_profiler_range()
{
    repeat(11, [] { launch_counted(); });
    CHECK(cudaProfilerStart());
    repeat(23, [] { launch_counted(); });
    CHECK(cudaProfilerStop());
    repeat(5, [] { launch_counted(); });
    confirm_executions();
    truth.exact = {{"launches", 23}, {"phases[cudaProfiler].count", 1}};
}

static void run_short()
{
    in_phase("work", [] { launch_spin(0.005); });
    CHECK(cudaDeviceSynchronize());
    truth.exact["launches"] = 1;
}

/* Work with one clear bottleneck */

static void run_device_bound()
{
    const size_t held_bytes = 1024 * MIB;
    float *results = reinterpret_cast<float *>(device_buffer(held_bytes));
    const auto batch = [&] {
        repeat(4, [&] { draw_power<<<2048, 256>>>(results); });
        CHECK(cudaDeviceSynchronize());
    };
    truth.facts["begin_seconds"] = now_seconds();
    in_phase("work", [&] { truth.exact["launches"] = 4 * repeat_for_duration(batch); });
    truth.facts["end_seconds"] = now_seconds();
    truth.at_least["memory.peak_bytes"] = held_bytes;
    sleep_for(0.2); // so that the sensors' next values fall inside the run
}

static void run_launch_bound()
{
    const auto launch = [] { do_nothing<<<1, 1>>>(); };
    in_phase("work", [&] { truth.exact["launches"] = repeat_for_duration(launch); });
    CHECK(cudaDeviceSynchronize());
}

// Reads scalars back after every tiny kernel, as a loop does that tests for convergence.
static void run_stalled()
{
    const char *device = device_buffer(KIB);
    int scalar = 0;
    const auto read = [&] {
        CHECK(cudaMemcpy(&scalar, device, sizeof scalar, cudaMemcpyDeviceToHost));
    };
    const auto step = [&] {
        in_phase("advance", [] { do_nothing<<<1, 1>>>(); });
        in_phase("read-back", [&] { repeat(3, read); });
        assay_count("steps", 1);
    };
    double steps = 0;
    in_phase("work", [&] { steps = repeat_for_duration(step); });
    truth.exact = {
        {"launches", steps},
        {"counters[steps].total", steps},
        {"phases[read-back].waits", 3 * steps},
        {"phases[advance].waits", 0},
    };
}

static void run_copy_bound()
{
    const std::vector<char> host(128 * MIB, 1);
    char *device = device_buffer(host.size());
    const auto step = [&] {
        CHECK(cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice));
        do_nothing<<<1, 1>>>();
    };
    in_phase("work",
             [&] { truth.exact["copies.bytes"] = repeat_for_duration(step) * host.size(); });
    CHECK(cudaDeviceSynchronize());
}

static void run_slow_start()
{
    sleep_for(duration_seconds);
    run_short();
    truth.at_least["startup_seconds"] = duration_seconds;
}

/* Endings and company */

// The record may lose the last second, and no more.
static void work_before_dying()
{
    const rlimit no_core = {0, 0};
    CHECK(setrlimit(RLIMIT_CORE, &no_core));
    in_phase("finished", [] { repeat(500, [] { launch_counted(); }); });
    confirm_executions();
    truth.exact = {
        {"launches", 500},
        {"phases[finished].launches", 500},
        {"kernels[count_execution].count", 500},
    };
    truth.print();
    assay_phase_begin("interrupted");
    sleep_for(1.3);
}

static void run_exit()
{
    work_before_dying();
    _exit(7);
}

static void run_kill()
{
    work_before_dying();
    std::raise(SIGKILL);
}

static void run_abort()
{
    work_before_dying();
    std::abort();
}

// Says when it has the GPU, and keeps it busy until standard input closes.
static void run_neighbour()
{
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    device_buffer(2048 * MIB);
    std::puts("ready");
    std::fflush(stdout);
    while (poll(&input, 1, 10) == 0) {
        launch_spin(0.001);
        CHECK(cudaDeviceSynchronize());
    }
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> modes = {
        {"launches", run_launches},
        {"graph", run_graph},
        {"copies", run_copies},
        {"waits", run_waits},
        {"kernel-times", run_kernel_times},
        {"late-range", run_late_range},
        {"range-in-capture", run_range_in_capture},
        {"range-destroys-stream", run_range_destroys_stream},
        {"profiler-range", run_profiler_range},
        {"short", run_short},
        {"device-bound", run_device_bound},
        {"launch-bound", run_launch_bound},
        {"stalled-on-waits", run_stalled},
        {"copy-bound", run_copy_bound},
        {"slow-start", run_slow_start},
        {"exit", run_exit},
        {"kill", run_kill},
        {"abort", run_abort},
        {"neighbour", run_neighbour},
    };
    const auto mode = modes.find(argc > 1 ? argv[1] : "");
    if (mode == modes.end()) {
        std::fputs("usage: cuda-truth MODE [SECONDS]\nmodes:\n", stderr);
        for (const auto &known : modes)
            std::fprintf(stderr, "  %s\n", known.first.c_str());
        return 2;
    }
    if (argc > 2)
        duration_seconds = std::atof(argv[2]);
    load_kernels();
    mode->second();
    CHECK(cudaGetLastError());
    truth.print();
    return 0;
}
