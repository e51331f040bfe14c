/*
 * A 5 x 5 binomial blur of a square grey image, one work-item for each pixel.
 * It uses integers only, so every device gives the same bytes.
 */

/* The products of two taps add up to 256. */
constant int taps[5] = {1, 4, 6, 4, 1};

kernel void blur(global const uchar *input, global uchar *output, int size)
{
    const int x = get_global_id(0);
    const int y = get_global_id(1);
    if (x >= size || y >= size)
        return;

    int sum = 0;
    for (int dy = -2; dy <= 2; dy++) {
        const int row = clamp(y + dy, 0, size - 1);
        for (int dx = -2; dx <= 2; dx++)
            sum += taps[dy + 2] * taps[dx + 2] * input[row * size + clamp(x + dx, 0, size - 1)];
    }
    output[y * size + x] = (sum + 128) / 256;
}
