#include "meter/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"
#include "meter/kernel.h"

#define UUID_LABEL "(UUID: "

const char *const gpu_figure_names[GPU_FIGURE_COUNT] = {
    "utilization", "memory_bytes", "memory_total_bytes", "temperature_celsius", "power_watts",
};

/* From percent and MiB. */
static const double scales[GPU_FIGURE_COUNT] = {0.01, 1 << 20, 1 << 20, 1, 1};

/* A card, or a MIG slice of one. */
struct device {
    struct gpu card;
    char uuid[128];
};

struct devices {
    struct device *of;
    size_t count;
};

/* GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-...)
 *   MIG 1g.5gb      Device  0: (UUID: MIG-...) */
static void parse_device(struct devices *devices, char *line)
{
    char *uuid = strstr(line, UUID_LABEL);
    if (!uuid)
        return;
    *uuid = '\0';
    uuid += strlen(UUID_LABEL);
    uuid[strcspn(uuid, ")")] = '\0';

    struct device device = {0};
    char *part[2];
    int64_t index;
    if (text_starts_with(uuid, "MIG-") && devices->count > 0) {
        device.card = devices->of[devices->count - 1].card;
        device.card.mig = true;
    } else if (text_starts_with(line, "GPU ") && text_split(line + 4, ':', part, 2) == 2 &&
               parse_count(part[0], INT_MAX, &index)) {
        device.card.index = (int)index;
        snprintf(device.card.name, sizeof device.card.name, "%s", text_trim(part[1]));
        snprintf(device.card.uuid, sizeof device.card.uuid, "%s", uuid);
    } else {
        return;
    }
    snprintf(device.uuid, sizeof device.uuid, "%s", uuid);
    *APPEND(devices->of, devices->count) = device;
}

static struct devices parse_listing(const char *listing)
{
    struct devices devices = {0};
    char *copy = xstrdup(listing), *lines = copy;
    for (char *line; (line = text_next_word(&lines, "\r\n"));)
        parse_device(&devices, line);
    free(copy);
    return devices;
}

static bool names_device(const char *entry, const struct device *device)
{
    int64_t index;
    if (parse_count(entry, INT_MAX, &index))
        return !device->card.mig && index == device->card.index;
    if (strncasecmp(entry, "MIG-GPU-", 8) == 0) /* the older form, MIG-CARD/GI/CI */
        return !device->card.mig &&
               strncasecmp(entry + 4, device->uuid, strcspn(entry + 4, "/")) == 0;
    return strlen(entry) > 4 && strncasecmp(entry, device->uuid, strlen(entry)) == 0;
}

static struct gpu *find_card(struct gpus *gpus, const char *uuid)
{
    for (size_t i = 0; i < gpus->count; i++)
        if (text_equal(gpus->of[i].uuid, uuid))
            return &gpus->of[i];
    return NULL;
}

static void choose(struct gpus *chosen, struct gpu card)
{
    if (chosen->count < GPU_LIMIT && !find_card(chosen, card.uuid))
        chosen->of[chosen->count++] = card;
}

static int choose_entry(struct gpus *chosen, const struct devices *devices, const char *entry,
                        struct error *err)
{
    size_t matches = 0;
    struct gpu card = {0};
    for (size_t i = 0; i < devices->count; i++)
        if (names_device(entry, &devices->of[i])) {
            card = devices->of[i].card;
            matches++;
        }
    if (matches != 1)
        return fail(err, "'%s' in CUDA_VISIBLE_DEVICES matches %s that nvidia-smi lists", entry,
                    matches ? "several GPUs" : "no GPU");
    card.mig = strncasecmp(entry, "MIG-", 4) == 0;
    choose(chosen, card);
    return 0;
}

bool gpus_are_hidden(const char *visible)
{
    if (!visible)
        return false;
    visible += strspn(visible, " ");
    return !*visible || *visible == '-' || text_equal(visible, "NoDevFiles");
}

int gpus_select(struct gpus *chosen, const char *listing, const char *visible, struct error *err)
{
    struct devices devices = parse_listing(listing);
    chosen->count = 0;
    for (size_t i = 0; !visible && i < devices.count; i++)
        choose(chosen, devices.of[i].card);

    int status = 0;
    char *copy = xstrdup(visible ? visible : ""), *entries = copy;
    for (const char *entry; !status && (entry = text_next_word(&entries, ", ")) && *entry != '-';)
        status = choose_entry(chosen, &devices, entry, err);
    free(copy);
    free(devices.of);
    gpus_forget_figures(chosen);
    return status;
}

bool gpus_order_is_unsure(const char *listing, const char *visible)
{
    if (!visible || !is_known(leading_count(visible)))
        return false;
    /* By default CUDA puts the fastest card first; among equals it keeps the order of the bus. */
    struct devices devices = parse_listing(listing);
    bool mixed = false;
    for (size_t i = 1; i < devices.count; i++)
        mixed |= !text_equal(devices.of[i].card.name, devices.of[0].card.name);
    free(devices.of);
    return mixed;
}

void gpus_forget_figures(struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++)
        for (size_t figure = 0; figure < GPU_FIGURE_COUNT; figure++)
            gpus->of[i].figures[figure] = ABSENT;
}

bool gpus_parse_figures(struct gpus *gpus, char *csv)
{
    bool found = false;
    gpus_forget_figures(gpus);
    for (char *line, *field[2 + GPU_FIGURE_COUNT]; (line = text_next_word(&csv, "\r\n"));) {
        if (text_split(line, ',', field, COUNT_OF(field)) < COUNT_OF(field))
            continue;
        struct gpu *card = find_card(gpus, text_trim(field[1]));
        for (size_t i = 0; card && i < GPU_FIGURE_COUNT; i++) {
            double figure; /* or a word such as [N/A] */
            if (parse_real(text_trim(field[2 + i]), &figure) && figure >= 0)
                card->figures[i] = figure * scales[i];
            found = true;
        }
    }
    return found;
}
