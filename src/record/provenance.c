#include "record/provenance.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "codec/hash.h"

/* Whole names only: a prefix such as TRITON_ would also catch someone's TRITON_API_KEY. */
static const char allowed_variables[] =
    " CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING"
    " CUDA_MODULE_DATA_LOADING CUDA_DEVICE_MAX_CONNECTIONS CUDA_CACHE_DISABLE CUDA_FORCE_PTX_JIT"
    " CUDA_AUTO_BOOST CUDA_MPS_ACTIVE_THREAD_PERCENTAGE CUDA_MANAGED_FORCE_DEVICE_ALLOC"
    " CUDA_SCALE_LAUNCH_QUEUES NVIDIA_VISIBLE_DEVICES NVIDIA_TF32_OVERRIDE CUBLAS_WORKSPACE_CONFIG"
    " CUBLASLT_WORKSPACE_SIZE CUBLAS_EMULATION_STRATEGY CUDNN_CONV_WSCAP_DBG NCCL_ALGO NCCL_PROTO"
    " NCCL_P2P_DISABLE NCCL_P2P_LEVEL NCCL_IB_DISABLE NCCL_SHM_DISABLE NCCL_NVLS_ENABLE"
    " NCCL_BUFFSIZE NCCL_CUMEM_ENABLE NCCL_MAX_NCHANNELS NCCL_MIN_NCHANNELS PYTORCH_ALLOC_CONF"
    " PYTORCH_CUDA_ALLOC_CONF PYTORCH_NO_CUDA_MEMORY_CACHING PYTORCH_TUNABLEOP_ENABLED"
    " TORCH_ALLOW_TF32_CUBLAS_OVERRIDE TORCH_BLAS_PREFER_CUBLASLT TORCH_CUDNN_V8_API_DISABLED"
    " TORCH_COMPILE_DISABLE TORCHDYNAMO_DISABLE TORCHINDUCTOR_MAX_AUTOTUNE TRITON_INTERPRET"
    " TRITON_F32_DEFAULT TRITON_ALWAYS_COMPILE XLA_FLAGS XLA_PYTHON_CLIENT_PREALLOCATE"
    " XLA_PYTHON_CLIENT_MEM_FRACTION XLA_PYTHON_CLIENT_ALLOCATOR JAX_PLATFORMS JAX_ENABLE_X64"
    " JAX_DEFAULT_MATMUL_PRECISION CUPY_ACCELERATORS CUPY_TF32 CUPY_GPU_MEMORY_LIMIT"
    " TF_DETERMINISTIC_OPS TF_CUDNN_DETERMINISTIC TF_FORCE_GPU_ALLOW_GROWTH TF_GPU_ALLOCATOR"
    " HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_LAUNCH_BLOCKING HSA_OVERRIDE_GFX_VERSION"
    " GPU_DEVICE_ORDINAL OCL_ICD_VENDORS POCL_DEVICES POCL_MAX_PTHREAD_COUNT POCL_CPU_MAX_CU_COUNT"
    " POCL_KERNEL_CACHE PYOPENCL_CTX OMP_NUM_THREADS MKL_NUM_THREADS OPENBLAS_NUM_THREADS ";

static json_t *describe_environment(void)
{
    json_t *variables = json_object();
    for (const char *next = allowed_variables + 1; *next;) {
        char name[64];
        const int length = (int)strcspn(next, " ");
        snprintf(name, sizeof name, "%.*s", length, next);
        if (getenv(name))
            json_object_set_new(variables, name, json_text(getenv(name)));
        next += length + 1;
    }
    return variables;
}

static json_t *describe_host(void)
{
    struct utsname system = {0};
    cpu_set_t allowed;
    char cpu[KIB], model[128] = "";
    uname(&system);
    file_peek(cpu, sizeof cpu, "/proc/cpuinfo");
    const char *line = strstr(cpu, "model name");
    if (line)
        sscanf(line, "model name : %127[^\n]", model);
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    return json_pack("{so so sI}", "kernel", json_text(system.release), "processor",
                     json_text(*model ? model : system.machine), "cores", (json_int_t)cores);
}

void provenance_stamp(json_t *provenance, const char *key)
{
    struct timespec now;
    struct tm utc;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    json_object_set_new(provenance, key, json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000));
}

enum status provenance_of_file(const char *path, json_t **entry, struct error *error)
{
    int fd;
    struct sha256 hash;
    *entry = NULL;
    if (file_open_regular(AT_FDCWD, path, 0, &fd, error))
        return error_status(error);
    const enum status status =
        sha256_of_file(fd, &hash) ? STATUS_OK : FAIL_ERRNO(error, "can't read %s", path);
    close(fd);
    if (status == STATUS_OK)
        *entry = json_pack("{so sI ss}", "path", json_text(path), "bytes", (json_int_t)hash.bytes,
                           "sha256", hash.hex);
    return status;
}

json_t *provenance_of_words(char *const *words)
{
    json_t *list = json_array();
    for (; words && *words; words++)
        json_array_append_new(list, json_text(*words));
    return list;
}

static enum status add_label(json_t *labels, const char *label, struct error *error)
{
    const size_t key_length = strcspn(label, "=");
    if (!key_length || !label[key_length])
        return FAIL(error, STATUS_BAD_INPUT, "write it as KEY=VALUE",
                    "the label '%s' isn't a key and a value", label);
    char *key = strndup(label, key_length);
    if (!key)
        return FAIL_NO_MEMORY(error);
    const size_t count = json_object_size(labels);
    json_put(labels, key, json_text(label + key_length + 1));
    free(key);
    if (json_object_size(labels) == count)
        return FAIL(error, STATUS_BAD_INPUT, "give each key once",
                    "the label '%s' repeats an earlier key", label);
    return STATUS_OK;
}

enum status provenance_create(char *const *labels, char *const *inputs, json_t **provenance,
                              struct error *error)
{
    char *directory = getcwd(NULL, 0);
    *provenance = json_pack("{ss so s{} s[] so so}", "assay_version", ASSAY_VERSION, "directory",
                            json_text(directory ? directory : ""), "labels", "inputs",
                            "environment", describe_environment(), "host", describe_host());
    free(directory);
    if (!*provenance)
        return FAIL_NO_MEMORY(error);
    for (; labels && *labels; labels++) {
        if (add_label(json_object_get(*provenance, "labels"), *labels, error))
            return error_status(error);
    }
    for (; inputs && *inputs; inputs++) {
        json_t *entry;
        if (provenance_of_file(*inputs, &entry, error))
            return error_status(error);
        json_array_append_new(json_object_get(*provenance, "inputs"), entry);
    }
    provenance_stamp(*provenance, "started_utc");
    return STATUS_OK;
}

static bool is_interpreter(const char *word)
{
    static const char *const names[] = {"python", "pypy", "bash",  "sh",      "dash",     "zsh",
                                        "perl",   "ruby", "julia", "Rscript", "torchrun", "node"};
    const char *name = base_name(word);
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (!starts_with(name, names[i]))
            continue;
        const char *version = name + strlen(names[i]);
        if (!version[strspn(version, "0123456789.t")])
            return true;
    }
    return false;
}

const char *provenance_find_script(char *const *command, const char *executable)
{
    bool expected = is_interpreter(command[0]);
    for (char *const *word = command + 1; *word; word++) {
        if ((expected || ends_with(*word, ".py")) && is_regular_file(*word))
            return *word;
        if (expected && strcmp(*word, "-c") == 0)
            return NULL;
        /* Options and their values may come first. A module's arguments are its inputs. */
        expected = is_interpreter(*word) ||
                   (expected && strcmp(*word, "-m") != 0 && (**word == '-' || *word[-1] == '-'));
    }
    char start[3];
    return executable && file_peek(start, sizeof start, "%s", executable) &&
                   starts_with(start, "#!")
               ? executable
               : NULL;
}
