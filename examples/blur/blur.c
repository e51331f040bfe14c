/*
 * Blurs a generated image over and over with OpenCL: a first program to audit on any machine.
 * Each frame goes to the device and comes back, so an audit has copies, launches and waits to show.
 */
#include <assay/marks.h>

/* OpenCL 1.2 is all that this needs, and all that some devices offer. */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EXIT_USAGE = 2, EXIT_UNAVAILABLE = 3 };
enum { MAX_SIZE = 16384, MAX_PLATFORMS = 16, TILE_PIXELS = 32, GROUP_PIXELS = 16 };

static const char usage[] =
    "Usage: assay-example-blur [OPTION]...\n"
    "Blur a generated image with OpenCL, on a GPU if there is one, and print a line of JSON.\n"
    "\n"
    "  --size N    width and height in pixels (default 512)\n"
    "  --frames N  how many times to blur the image (default 200)\n"
    "  --seed N    seed of the image (default 1)\n"
    "  --check     compare the result with a plain CPU reference; exit 1 if it differs\n";

static const unsigned char kernel_source[] = {
#include "blur.cl.inc"
};

struct options {
    int size;
    int frames;
    uint32_t seed;
    bool check;
};

struct image {
    int size;
    size_t bytes;
    uint8_t *pixels;
};

struct device {
    char name[256];
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
    cl_mem input;
    cl_mem output;
};

/* The image, and what the result should be */

/* SplitMix64's finaliser. */
static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

static struct image new_image(int size)
{
    const size_t bytes = (size_t)size * size;
    uint8_t *pixels = calloc(bytes, 1);
    if (!pixels)
        errx(EXIT_UNAVAILABLE, "no memory for the image; try a smaller --size");
    return (struct image){.size = size, .bytes = bytes, .pixels = pixels};
}

/* Noisy tiles. Noise alone would fade to flat grey, which even a wrong kernel could match. */
static struct image generate_image(int size, uint32_t seed)
{
    const struct image image = new_image(size);
    const uint64_t key = (uint64_t)seed << 32;
    for (int y = 0; y < size; y++) {
        for (int x = 0; x < size; x++) {
            const int tile = y / TILE_PIXELS * size + x / TILE_PIXELS;
            const int pixel = y * size + x;
            image.pixels[pixel] = scramble(key + tile) % 192 + (scramble(key + pixel) >> 58);
        }
    }
    return image;
}

static uint8_t reference_pixel(const struct image *image, int x, int y)
{
    static const int taps[] = {1, 4, 6, 4, 1};
    const int last = image->size - 1;
    int sum = 0;
    for (int row = y - 2; row <= y + 2; row++) {
        for (int column = x - 2; column <= x + 2; column++) {
            const int nearest_row = row < 0 ? 0 : row > last ? last : row;
            const int nearest_column = column < 0 ? 0 : column > last ? last : column;
            sum += taps[row - y + 2] * taps[column - x + 2] *
                   image->pixels[nearest_row * image->size + nearest_column];
        }
    }
    return (sum + 128) / 256;
}

static bool matches_reference(const struct image *result, const struct options *options)
{
    const struct image expected = generate_image(options->size, options->seed);
    const struct image next = new_image(options->size);
    for (int frame = 0; frame < options->frames; frame++) {
        for (int y = 0; y < next.size; y++) {
            for (int x = 0; x < next.size; x++)
                next.pixels[y * next.size + x] = reference_pixel(&expected, x, y);
        }
        memcpy(expected.pixels, next.pixels, next.bytes);
    }
    const bool matches = memcmp(result->pixels, expected.pixels, expected.bytes) == 0;
    free(next.pixels);
    free(expected.pixels);
    return matches;
}

/* 64-bit FNV-1a, so that runs can be compared without Assay too. */
static uint64_t digest_image(const struct image *image)
{
    uint64_t digest = 0xcbf29ce484222325;
    for (size_t i = 0; i < image->bytes; i++)
        digest = (digest ^ image->pixels[i]) * 0x100000001b3;
    return digest;
}

/* The device */

static void require(cl_int status, const char *action)
{
    if (status != CL_SUCCESS)
        errx(EXIT_UNAVAILABLE, "OpenCL could not %s (error %d)", action, status);
}

static cl_device_id choose_device(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        count = 0;

    const cl_device_type preferences[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    for (size_t rank = 0; rank < sizeof preferences / sizeof *preferences; rank++) {
        for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
            cl_device_id id;
            if (clGetDeviceIDs(platforms[i], preferences[rank], 1, &id, NULL) == CL_SUCCESS)
                return id;
        }
    }
    errx(EXIT_UNAVAILABLE, "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL "
                           "(pocl-opencl-icd) to run on the CPU");
}

static cl_kernel build_kernel(cl_context context, cl_device_id id)
{
    const char *source = (const char *)kernel_source;
    const size_t length = sizeof kernel_source;
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, &length, &status);
    require(status, "load the kernel's source");
    if (clBuildProgram(program, 1, &id, NULL, NULL, NULL) != CL_SUCCESS) {
        char log[16384] = "";
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        errx(EXIT_UNAVAILABLE, "OpenCL could not build the kernel:\n%s", log);
    }
    cl_kernel kernel = clCreateKernel(program, "blur", &status);
    require(status, "create the kernel");
    clReleaseProgram(program);
    return kernel;
}

static struct device open_device(const struct image *image)
{
    struct device device = {0};
    cl_device_id id = choose_device();
    require(clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device.name, device.name, NULL),
            "name the device");

    cl_int status;
    device.context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
    require(status, "create a context");
    device.queue = clCreateCommandQueue(device.context, id, 0, &status);
    require(status, "create a queue");
    device.input = clCreateBuffer(device.context, CL_MEM_READ_ONLY, image->bytes, NULL, &status);
    require(status, "allocate the input");
    device.output = clCreateBuffer(device.context, CL_MEM_WRITE_ONLY, image->bytes, NULL, &status);
    require(status, "allocate the output");

    device.kernel = build_kernel(device.context, id);
    require(clSetKernelArg(device.kernel, 0, sizeof(cl_mem), &device.input), "pass the input");
    require(clSetKernelArg(device.kernel, 1, sizeof(cl_mem), &device.output), "pass the output");
    require(clSetKernelArg(device.kernel, 2, sizeof(cl_int), &image->size), "pass the size");
    return device;
}

static void close_device(const struct device *device)
{
    clReleaseKernel(device->kernel);
    clReleaseMemObject(device->output);
    clReleaseMemObject(device->input);
    clReleaseCommandQueue(device->queue);
    clReleaseContext(device->context);
}

static void upload(const struct device *device, const struct image *image)
{
    require(clEnqueueWriteBuffer(device->queue, device->input, CL_TRUE, 0, image->bytes,
                                 image->pixels, 0, NULL, NULL),
            "upload the image");
}

static void blur(const struct device *device, int size)
{
    /* Rounded up, because an awkward size would leave the driver only tiny work-groups to pick. */
    const size_t side = ((size_t)size + GROUP_PIXELS - 1) / GROUP_PIXELS * GROUP_PIXELS;
    const size_t grid[] = {side, side};
    require(
        clEnqueueNDRangeKernel(device->queue, device->kernel, 2, NULL, grid, NULL, 0, NULL, NULL),
        "launch the kernel");
    /* Without this wait, the download would be charged for the kernel's time. */
    require(clFinish(device->queue), "finish the kernel");
}

static void download(const struct device *device, const struct image *image)
{
    require(clEnqueueReadBuffer(device->queue, device->output, CL_TRUE, 0, image->bytes,
                                image->pixels, 0, NULL, NULL),
            "download the image");
}

/* The program */

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Blurs the image in place, and returns the seconds that took. */
static double run_frames(const struct device *device, const struct image *image, int frames)
{
    const double start_seconds = now_seconds();
    assay_phase_begin("frames");
    for (int frame = 0; frame < frames; frame++) {
        assay_phase_begin("upload");
        upload(device, image);
        assay_phase_end();

        assay_phase_begin("blur");
        blur(device, image->size);
        assay_phase_end();

        assay_phase_begin("download");
        download(device, image);
        assay_phase_end();

        assay_count("frames", 1);
    }
    assay_phase_end();
    return now_seconds() - start_seconds;
}

static uint32_t parse_number(const char *option, const char *text, uint32_t least, uint32_t most)
{
    char *end;
    const unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        errx(EXIT_USAGE, "%s needs a whole number from %" PRIu32 " to %" PRIu32 ", not '%s'",
             option, least, most, text);
    return value;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option table[] = {
        {"size", required_argument, NULL, 'n'}, {"frames", required_argument, NULL, 'f'},
        {"seed", required_argument, NULL, 's'}, {"check", no_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    struct options options = {.size = 512, .frames = 200, .seed = 1};
    for (int key; (key = getopt_long(argc, argv, "h", table, NULL)) != -1;) {
        switch (key) {
        case 'n':
            options.size = parse_number("--size", optarg, 1, MAX_SIZE);
            break;
        case 'f':
            options.frames = parse_number("--frames", optarg, 1, INT32_MAX);
            break;
        case 's':
            options.seed = parse_number("--seed", optarg, 0, UINT32_MAX);
            break;
        case 'c':
            options.check = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "see --help for the options");
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    return options;
}

static void print_json_string(const char *text)
{
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\' || *c < ' ')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    putchar('"');
}

int main(int argc, char **argv)
{
    const struct options options = parse_options(argc, argv);

    assay_phase_begin("setup");
    const struct image image = generate_image(options.size, options.seed);
    const struct device device = open_device(&image);
    /* Drivers finish compiling at a kernel's first launch. Keep that out of the frames. */
    upload(&device, &image);
    blur(&device, image.size);
    assay_phase_end();

    const double loop_seconds = run_frames(&device, &image, options.frames);
    assay_digest("image", image.pixels, image.bytes);
    close_device(&device);

    const bool wrong = options.check && !matches_reference(&image, &options);
    const char *verdict = wrong ? "\"failed\"" : "\"passed\"";
    printf("{\"device\": ");
    print_json_string(device.name);
    printf(", \"size\": %d, \"frames\": %d, \"seed\": %" PRIu32 ", \"digest\": \"%016" PRIx64
           "\", \"check\": %s, \"loop_seconds\": %.6f}\n",
           options.size, options.frames, options.seed, digest_image(&image),
           options.check ? verdict : "null", loop_seconds);
    free(image.pixels);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
