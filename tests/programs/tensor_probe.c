/* Asks the library about a tensor file: `tensor-probe FILE` or `tensor-probe FILE TENSOR`. */
#include <inttypes.h>
#include <stdio.h>

#include "tensor/files.h"

int main(int count, char **words)
{
    if (count == 2)
        return puts(tensor_file_is_recognised(words[1]) ? "recognised" : "unknown") < 0;
    if (count != 3)
        return 2;
    uint64_t offset, size;
    struct error error;
    if (tensor_file_locate(words[1], words[2], &offset, &size, &error))
        printf("%s: %s\n", error.cause, error.remedy);
    else
        printf("%" PRIu64 " %" PRIu64 "\n", offset, size);
    return 0;
}
