/* Steps that open and close ranges through NVIDIA's own NVTX header. */
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

#include "steps.h"

enum { SLOTS = 8 };

static nvtxRangeId_t started[SLOTS];

static nvtxRangeId_t *slot(const char *word)
{
    return &started[(size_t)whole_number(word) % SLOTS];
}

static void push(char **name)
{
    nvtxRangePushA(*name);
}

static void push_wide(UNUSED char **none)
{
    nvtxRangePushW(L"wide \u00e9\u4e16\U0001F600");
}

static void pop(UNUSED char **none)
{
    REQUIRE_ERRNO_KEPT(nvtxRangePop());
}

static void start(char **slot_and_name)
{
    *slot(slot_and_name[0]) = nvtxRangeStartA(slot_and_name[1]);
}

static void stop(char **which)
{
    const nvtxRangeId_t range = *slot(*which);
    REQUIRE_ERRNO_KEPT(nvtxRangeEnd(range));
}

/* With a registered string, as NVTX's C++ and Python wrappers do it. */
static void push_in(char **domain_and_name)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA(domain_and_name[0]);
    const nvtxEventAttributes_t attributes = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
        .message.registered = nvtxDomainRegisterStringA(domain, domain_and_name[1]),
    };
    REQUIRE_ERRNO_KEPT(nvtxDomainRangePushEx(domain, &attributes));
}

static void pop_in(char **domain)
{
    nvtxDomainRangePop(nvtxDomainCreateA(*domain));
}

const struct step nvtx_steps[] = {
    {"push", 1, push}, {"push-wide", 0, push_wide}, {"pop", 0, pop},       {"start", 2, start},
    {"stop", 1, stop}, {"push-in", 2, push_in},     {"pop-in", 1, pop_in}, {0},
};
