/*
 * Blurs a generated image over and over with OpenCL: a first program to audit on any machine.
 * Each frame goes to the device and comes back, so an audit has copies, launches and waits to show.
 */
#include "device.h"
#include "image.h"
#include "options.h"

#include <assay/marks.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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
