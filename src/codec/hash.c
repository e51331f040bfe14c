#include "codec/hash.h"

#include <errno.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"

static EVP_MD_CTX *begin(struct sha256 *hash)
{
    *hash = (struct sha256){0};
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context && EVP_DigestInit_ex(context, EVP_sha256(), NULL))
        return context;
    EVP_MD_CTX_free(context);
    errno = ENOMEM;
    return NULL;
}

static bool finish(EVP_MD_CTX *context, bool fed, struct sha256 *hash)
{
    unsigned char digest[32];
    const bool done = fed && EVP_DigestFinal_ex(context, digest, NULL);
    for (size_t i = 0; done && i < sizeof digest; i++)
        snprintf(hash->hex + 2 * i, 3, "%02x", digest[i]);
    EVP_MD_CTX_free(context);
    return done;
}

bool sha256_of_bytes(const void *bytes, size_t size, struct sha256 *hash)
{
    EVP_MD_CTX *context = begin(hash);
    hash->bytes = size;
    return context && finish(context, EVP_DigestUpdate(context, bytes, size), hash);
}

bool sha256_of_file(int fd, struct sha256 *hash)
{
    EVP_MD_CTX *context = begin(hash);
    while (context) {
        char chunk[64 * KIB];
        const ssize_t size = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, (off_t)hash->bytes));
        if (size <= 0 || !EVP_DigestUpdate(context, chunk, (size_t)size))
            return finish(context, size == 0, hash);
        hash->bytes += (size_t)size;
    }
    return false;
}
