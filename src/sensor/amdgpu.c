/* Names and units are those of the kernel's drivers/gpu/drm/amd/pm/amdgpu_pm.c. */
#include "sensor/amdgpu.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/macros.h"

#define MI300A_ID "0x74a0"
#define MI300A_VIRTUAL_ID "0x74b4"

/* The driver doesn't say how long its firmware averages power. This is NVML's longest. */
enum { ASSUMED_POWER_MEAN_MS = 1000 };

/* Firmware gives all ones for a figure that it lacks, which is over `most` in any unit. */
struct unit {
    uint64_t divisor, most;
};

static const struct unit percent = {1, 100}, bytes = {1, INT64_MAX / 2},
                         microwatts_to_milliwatts = {1000, 4000000},
                         hertz_to_megahertz = {1000000, 4293},
                         millidegrees_to_degrees = {1000, 200};

static const char *sysfs(void)
{
    const char *root = secure_getenv("ASSAY_SYSFS");
    return root && *root ? root : "/sys";
}

/* `folder` is within the card's. Gives 0, or an errno. */
static int read_line(const struct amdgpu_card *card, const char *folder, const char *file,
                     char *line, size_t size)
{
    errno = ENODATA; /* for a file that is empty */
    if (!file_peek(line, size, "%s/%s/%s", card->folder, folder, file))
        return errno;
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

static bool file_says(const struct amdgpu_card *card, const char *file, const char *text)
{
    char line[32];
    return read_line(card, ".", file, line, sizeof line) == 0 && strcmp(line, text) == 0;
}

static bool is_lacking(int failure)
{
    return failure == ENOENT || failure == EOPNOTSUPP || failure == EINVAL;
}

/* Gives NULL, or why there is no number. */
static const char *read_number(const struct amdgpu_card *card, const char *folder, const char *file,
                               struct unit unit, uint64_t *value)
{
    char line[32], *end;
    const int failure = read_line(card, folder, file, line, sizeof line);
    if (is_lacking(failure))
        return "this card has no such sensor";
    if (failure == EPERM || failure == EBUSY)
        return AMDGPU_ASLEEP;
    if (failure)
        return failure == EACCES ? "its file may not be read" : "its file couldn't be read";
    const uint64_t number = strtoull(line, &end, 10);
    if (!isdigit((unsigned char)*line) || *end || number / unit.divisor > unit.most)
        return "its value is impossible";
    *value = (number + unit.divisor / 2) / unit.divisor;
    return NULL;
}

/* An APU takes memory from its carve-out or from the system's (GTT), whichever is the larger. */
static const char *read_memory(const struct amdgpu_card *card, const char *vram_file,
                               const char *gtt_file, uint64_t *value)
{
    uint64_t vram = 0, gtt = 0;
    const char *fault = read_number(card, ".", vram_file, bytes, &vram);
    if (!fault && card->facts.traits & GPU_IN_PACKAGE)
        fault = read_number(card, ".", gtt_file, bytes, &gtt);
    *value = fault ? 0 : vram + gtt;
    return fault;
}

/* Older kernels wake a card to read its sensors, where newer ones refuse. */
static bool is_asleep(const struct amdgpu_card *card)
{
    return file_says(card, "power/runtime_status", "suspended");
}

static bool has_sensor(const struct amdgpu_card *card, const char *file)
{
    char line[32], path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", card->folder, card->hwmon, file);
    return is_asleep(card) ? is_regular_file(path)
                           : !is_lacking(read_line(card, card->hwmon, file, line, sizeof line));
}

static void find_hwmon(struct amdgpu_card *card)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hwmon", card->folder);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (starts_with(entry->d_name, "hwmon"))
            snprintf(card->hwmon, sizeof card->hwmon, "hwmon/%.20s", entry->d_name);
    }
    closedir(folder);
}

static uint32_t find_traits(const struct amdgpu_card *card)
{
    char mode[32];
    /* Only APUs have a northbridge's voltage, and all of them but MI300A do. */
    const bool in_package = has_sensor(card, "in1_label") || file_says(card, "device", MI300A_ID) ||
                            file_says(card, "device", MI300A_VIRTUAL_ID);
    const bool partitioned =
        read_line(card, ".", "current_compute_partition", mode, sizeof mode) == 0 &&
        ends_with(mode, "PX") && strcmp(mode, "SPX") != 0;
    return GPU_AMDGPU | (in_package ? GPU_IN_PACKAGE : 0) | (partitioned ? GPU_PARTITIONED : 0);
}

static void describe(struct amdgpu_card *card, uint32_t pci)
{
    struct event_gpu *facts = &card->facts;
    find_hwmon(card);
    *facts = (struct event_gpu){EVENT_HEADER(EVENT_GPU, *facts), .pci = pci,
                                .traits = find_traits(card)};
    /* A card may have either file of power. gfx942 has no edge temperature, only the hottest spot.
     */
    const bool has_present_power = has_sensor(card, "power1_input");
    card->power_file = has_present_power ? "power1_input" : "power1_average";
    card->temperature_file = has_sensor(card, "temp1_input") ? "temp1_input" : "temp2_input";
    /* On gfx1151 the driver serves both files from one figure. */
    if (!has_present_power || facts->traits & GPU_IN_PACKAGE)
        facts->power_mean_ms = ASSUMED_POWER_MEAN_MS;

    read_memory(card, "mem_info_vram_total", "mem_info_gtt_total", &facts->total_bytes);
    uint64_t milliwatts = 0;
    if (!is_asleep(card))
        read_number(card, card->hwmon, "power1_cap", microwatts_to_milliwatts, &milliwatts);
    facts->power_limit_mw = (uint32_t)milliwatts;
    char id[20];
    if (read_line(card, ".", "unique_id", id, sizeof id) == 0 && *id)
        snprintf(card->uuid, sizeof card->uuid, "GPU-%s", id);
}

/* From "0000:03:00.0". A partition differs from its card only in the function, which is left out.
 */
static uint32_t parse_address(const char *name)
{
    uint32_t parts[3];
    for (size_t i = 0; i < LENGTH(parts); i++) {
        char *end;
        parts[i] = (uint32_t)strtoul(name, &end, 16);
        if (end == name || *end != "::."[i])
            return PCI_UNKNOWN;
        name = end + 1;
    }
    return pci_address(parts[0], parts[1], parts[2]);
}

static int is_address(const struct dirent *entry)
{
    return parse_address(entry->d_name) != PCI_UNKNOWN;
}

/* Virtual functions may share an address, and then none can be told to be the program's. */
static void forget_shared_addresses(struct amdgpu_card *cards, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (cards[i].facts.pci == parse_address(base_name(cards[i - 1].folder)))
            cards[i].facts.pci = cards[i - 1].facts.pci = PCI_UNKNOWN;
    }
}

size_t amdgpu_list_cards(struct amdgpu_card *cards, size_t room)
{
    char driver[AMDGPU_PATH_BYTES - 32];
    struct dirent **entries = NULL;
    snprintf(driver, sizeof driver, "%s/bus/pci/drivers/amdgpu", sysfs());
    const int found = scandir(driver, &entries, is_address, alphasort);
    size_t count = 0;
    for (int i = 0; i < found; i++) {
        if (count < room) {
            struct amdgpu_card *card = memset(&cards[count++], 0, sizeof *card);
            snprintf(card->folder, sizeof card->folder, "%s/%.20s", driver, entries[i]->d_name);
            describe(card, parse_address(entries[i]->d_name));
        }
        free(entries[i]);
    }
    free(entries);
    forget_shared_addresses(cards, count);
    return count;
}

void amdgpu_driver_version(char *text, size_t size)
{
    struct utsname system;
    if (file_peek(text, size, "%s/module/amdgpu/version", sysfs()))
        text[strcspn(text, "\n")] = '\0';
    else if (uname(&system) == 0)
        snprintf(text, size, "Linux %s", system.release);
}

void amdgpu_read(const struct amdgpu_card *card, uint64_t values[READING_COUNT],
                 const char *faults[READING_COUNT])
{
    const struct {
        enum reading reading;
        const char *folder, *file;
        struct unit unit;
    } sensors[] = {
        {READING_UTILISATION, ".", "gpu_busy_percent", percent},
        {READING_POWER, card->hwmon, card->power_file, microwatts_to_milliwatts},
        {READING_SM_CLOCK, card->hwmon, "freq1_input", hertz_to_megahertz},
        {READING_MEMORY_CLOCK, card->hwmon, "freq2_input", hertz_to_megahertz},
        {READING_TEMPERATURE, card->hwmon, card->temperature_file, millidegrees_to_degrees},
    };
    const bool asleep = is_asleep(card);
    for (size_t i = 0; i < LENGTH(sensors); i++)
        faults[sensors[i].reading] =
            asleep ? AMDGPU_ASLEEP
                   : read_number(card, sensors[i].folder, sensors[i].file, sensors[i].unit,
                                 &values[sensors[i].reading]);
    if (asleep) { /* so it is known to be idle */
        values[READING_UTILISATION] = 0;
        faults[READING_UTILISATION] = NULL;
    }
    faults[READING_USED_MEMORY] =
        read_memory(card, "mem_info_vram_used", "mem_info_gtt_used", &values[READING_USED_MEMORY]);
    faults[READING_ENERGY] = "Assay reads no energy counter on AMD GPUs";
    faults[READING_THROTTLE] = "Assay doesn't read throttling on AMD GPUs";
    faults[READING_PROCESSES] = faults[READING_OWN_PROCESSES] = faults[READING_OWN_MEMORY] =
        "Assay doesn't read which processes use an AMD GPU";
}
