/*
 * Runs the capture's fingerprint kernel without the agent, which can't share a process with
 * compute-sanitizer. Each piece ends where its allocation does, so a read past it is an error.
 */
#include "driver/fingerprint.cu"
#include "support.h"

using Bytes = std::vector<unsigned char>;

static std::pair<uint64_t, uint64_t> fingerprint_of(const Bytes &bytes, size_t offset)
{
    unsigned char *buffer = nullptr;
    memory_piece *piece = nullptr;
    CHECK(cudaMalloc(&buffer, offset + bytes.size()));
    CHECK(cudaMemcpy(buffer + offset, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    CHECK(cudaMallocHost(&piece, sizeof *piece));
    *piece = {reinterpret_cast<uint64_t>(buffer), offset, {}, uint32_t(bytes.size()), 0};
    assay_fingerprint<<<1, FINGERPRINT_THREADS>>>(piece, {{1, 2}, 0, 0});
    CHECK(cudaDeviceSynchronize());
    const auto found = std::make_pair(piece->fingerprint[0], piece->fingerprint[1]);
    CHECK(cudaFreeHost(piece));
    CHECK(cudaFree(buffer));
    return found;
}

int main()
{
    for (const size_t size : {1, 15, 16, 17, 4096, 4111, 262144}) {
        Bytes bytes(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = i * 131 % 251;
        const auto aligned = fingerprint_of(bytes, 0), shifted = fingerprint_of(bytes, 3);
        bytes.back() ^= 1;
        if (shifted != aligned || fingerprint_of(bytes, 0) == aligned) {
            std::fprintf(stderr, "the fingerprint of %zu bytes is wrong\n", size);
            return 1;
        }
    }
    return 0;
}
