/*
 * A 5 x 5 binomial blur of a square grey image, plain and tuned.
 * It uses integers only, so every device and both kernels give the same bytes.
 */

/* The products of two taps add up to 256. */
constant int taps[5] = {1, 4, 6, 4, 1};

/* A macro, so that it takes a vector too. */
#define ROUNDED_MEAN(sum) ((sum + 128) / 256)

#define STRIP_PIXELS 16

uchar blurred_pixel(global const uchar *input, int size, int x, int y)
{
    int sum = 0;
    for (int dy = -2; dy <= 2; dy++) {
        const int row = clamp(y + dy, 0, size - 1);
        for (int dx = -2; dx <= 2; dx++)
            sum += taps[dy + 2] * taps[dx + 2] * input[row * size + clamp(x + dx, 0, size - 1)];
    }
    return ROUNDED_MEAN(sum);
}

/* One work-item for each pixel. */
kernel void blur(global const uchar *input, global uchar *output, int size)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    if (x < size && y < size)
        output[y * size + x] = blurred_pixel(input, size, x, y);
}

/*
 * One work-item for each strip of a row. It sums down the columns, and then across those sums:
 * 10 taps for a pixel instead of 25. Nothing is rounded in between, so the result is exact.
 */
kernel void blur_strips(global const uchar *input, global uchar *output, int size)
{
    const int x = get_global_id(0) * STRIP_PIXELS;
    const int y = get_global_id(1);
    if (y >= size)
        return;
    if (x + STRIP_PIXELS > size) {
        for (int column = x; column < size; column++)
            output[y * size + column] = blurred_pixel(input, size, column, y);
        return;
    }

    /* The two columns on either side of the strip. */
    const int4 beside = clamp(x + (int4)(-2, -1, STRIP_PIXELS, STRIP_PIXELS + 1), 0, size - 1);
    int16 strip = 0;
    int4 sides = 0;
#pragma unroll
    for (int dy = -2; dy <= 2; dy++) {
        global const uchar *row = input + clamp(y + dy, 0, size - 1) * size;
        strip += taps[dy + 2] * convert_int16(vload16(0, row + x));
        sides +=
            taps[dy + 2] * (int4)(row[beside.s0], row[beside.s1], row[beside.s2], row[beside.s3]);
    }

    const int16 left2 = (int16)(sides.s01, strip.lo, strip.s89ab, strip.scd);
    const int16 left1 = (int16)(sides.s1, strip.lo, strip.s89ab, strip.scde);
    const int16 right1 = (int16)(strip.s123, strip.s4567, strip.hi, sides.s2);
    const int16 right2 = (int16)(strip.s23, strip.s4567, strip.hi, sides.s23);
    const int16 sum =
        taps[0] * left2 + taps[1] * left1 + taps[2] * strip + taps[3] * right1 + taps[4] * right2;
    vstore16(convert_uchar16(ROUNDED_MEAN(sum)), 0, output + y * size + x);
}
