/*
 * Blurs a generated image over and over with OpenCL: a first program to audit on any machine.
 * Each frame goes to the device and comes back, so an audit has copies, launches and waits to show.
 * With --tuned, the image stays on the device from the first frame to the last.
 */
#include "device.h"
#include "image.h"
#include "npy.h"
#include "options.h"

#include <assay/marks.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Every queued launch holds some of the driver's memory until it has run. */
enum { MAX_QUEUED_FRAMES = 256 };

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Ends with a wait, or else the download would be charged for the kernels' time. */
static void blur(struct device *device, int frames)
{
    for (int left = frames; left > 0; left--) {
        queue_blur(device);
        if ((left - 1) % MAX_QUEUED_FRAMES == 0)
            finish_blurs(device);
    }
}

/* Takes the image to the device, blurs it `frames` times, and brings it back. */
static void run_trip(struct device *device, const struct image *image, int frames)
{
    assay_phase_begin("upload");
    upload(device, image);
    assay_phase_end();

    assay_phase_begin("blur");
    blur(device, frames);
    assay_phase_end();

    assay_phase_begin("download");
    download(device, image);
    assay_phase_end();

    assay_count("frames", frames);
}

/* Blurs the image in place, and returns the seconds that took. */
static double run_frames(struct device *device, const struct image *image,
                         const struct options *options)
{
    const int trip_frames = options->tuned ? options->frames : 1;
    const double start_seconds = now_seconds();
    assay_phase_begin("frames");
    for (int frame = 0; frame < options->frames; frame += trip_frames)
        run_trip(device, image, trip_frames);
    assay_phase_end();
    return now_seconds() - start_seconds;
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
    struct device device = open_device(&image, options.tuned);
    /* Drivers finish compiling at a kernel's first launch. Keep that out of the frames. */
    upload(&device, &image);
    blur(&device, 1);
    assay_phase_end();

    const double loop_seconds = run_frames(&device, &image, &options);
    assay_digest("image", image.pixels, image.bytes);
    close_device(&device);
    if (options.output_path)
        save_npy(options.output_path, &image);

    const bool wrong = options.check && !matches_reference(&image, options.seed, options.frames);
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
