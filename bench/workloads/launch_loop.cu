// Prints the host's nanoseconds for one launch of an empty kernel: the median of many blocks.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

__global__ void nothing()
{
}

int main()
{
    constexpr int launches = 400; // fewer than the driver queues, so that none of them blocks
    std::array<double, 101> blocks;
    for (double &nanoseconds : blocks) {
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < launches; i++)
            nothing<<<1, 1>>>();
        const std::chrono::duration<double, std::nano> taken =
            std::chrono::steady_clock::now() - start;
        nanoseconds = taken.count() / launches;
    }
    std::sort(blocks.begin(), blocks.end());
    std::printf("%.0f\n", blocks[blocks.size() / 2]);
    return cudaDeviceSynchronize() != cudaSuccess;
}
