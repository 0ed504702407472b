#include "meter/gpu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "meter/helper.h"
#include "meter/kernel.h"
#include "meter/warn.h"

#define UUID_LABEL "(UUID: "

#define NEVER INT64_MAX
#define DEADLINE_MS 10000
#define OUTPUT_LIMIT ((size_t)1 << 20)

/* A run costs far more than a sample, so there is one in four samples, or one in two seconds. */
#define SAMPLES_A_RUN 4
#define USUAL_GAP_MS 2000
#define LONGEST_RETRY_MS 300000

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
        devices->of[devices->count - 1].card.shared = true;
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

void nvidia_open(struct nvidia *nvidia, int64_t interval_ms)
{
    *nvidia = (struct nvidia){.visible = getenv("CUDA_VISIBLE_DEVICES"), .fd = -1};
    nvidia->gap_ms = max64(interval_ms, min64(SAMPLES_A_RUN * interval_ms, USUAL_GAP_MS));
    nvidia->retry_ms = nvidia->gap_ms;
    nvidia->is_listed = gpus_are_hidden(nvidia->visible);
    nvidia->due_ms = nvidia->is_listed ? NEVER : 0;
}

static void note_failure(struct nvidia *nvidia, const char *what)
{
    if (!nvidia->warned)
        say_warning("no GPU figures: nvidia-smi %s", what);
    nvidia->warned = true;
    gpus_forget_figures(&nvidia->gpus);
    nvidia->read_ms = 0;
    nvidia->due_ms = monotonic_ms() + nvidia->retry_ms;
    nvidia->retry_ms = min64(2 * nvidia->retry_ms, max64(LONGEST_RETRY_MS, nvidia->gap_ms));
}

static void close_output(struct nvidia *nvidia)
{
    if (nvidia->fd >= 0)
        close(nvidia->fd);
    nvidia->fd = -1;
}

static void start(struct nvidia *nvidia)
{
    struct buffer uuids = {0};
    for (size_t i = 0; i < nvidia->gpus.count; i++)
        buffer_printf(&uuids, "%s%s", i ? "," : "", nvidia->gpus.of[i].uuid);
    const char *list[] = {"nvidia-smi", "-L", NULL};
    /* Without -i it reads them all. */
    const char *query[] = {
        "nvidia-smi", GPU_QUERY, "--format=csv,noheader,nounits", nvidia->visible ? "-i" : NULL,
        uuids.bytes,  NULL};
    pid_t pid = helper_start(nvidia->is_listed ? query : list, &nvidia->fd);
    buffer_free(&uuids);
    if (pid < 0) {
        note_failure(nvidia, "cannot be started");
        return;
    }
    buffer_truncate(&nvidia->output, 0);
    nvidia->pid = pid;
    nvidia->due_ms = monotonic_ms() + DEADLINE_MS;
}

static void take_listing(struct nvidia *nvidia, const char *listing)
{
    struct error err;
    if (gpus_select(&nvidia->gpus, listing, nvidia->visible, &err) < 0)
        say_warning("%s", err.message);
    const char *order = getenv("CUDA_DEVICE_ORDER");
    if (gpus_order_is_unsure(listing, nvidia->visible) &&
        !(order && text_equal(order, "PCI_BUS_ID")))
        say_warning("this node has GPUs of several models, so the indices in CUDA_VISIBLE_DEVICES "
                    "may mean other cards to the job; set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    nvidia->is_listed = true;
    nvidia->due_ms = nvidia->gpus.count > 0 ? 0 : NEVER;
}

static void take_answer(struct nvidia *nvidia, int status)
{
    char *output = buffer_text(&nvidia->output);
    struct error problem;
    error_set(&problem, "%s: %.*s", status ? "failed" : "gave an unknown answer",
              (int)min64((int64_t)strcspn(output, "\r\n"), 200), output);

    if (WIFEXITED(status) && WEXITSTATUS(status) == HELPER_NOT_INSTALLED) {
        nvidia->warned |= !nvidia->visible; /* most nodes have no GPU */
        note_failure(nvidia, "is not on PATH");
        nvidia->due_ms = NEVER;
    } else if (!nvidia->is_listed && status == 0) {
        take_listing(nvidia, output);
    } else if (status == 0 && gpus_parse_figures(&nvidia->gpus, output)) {
        nvidia->read_ms = monotonic_ms();
        nvidia->due_ms = nvidia->read_ms + nvidia->gap_ms;
        nvidia->retry_ms = nvidia->gap_ms;
    } else {
        note_failure(nvidia, problem.message);
    }
}

/* Closing the pipe ends a flood too. */
static void drain(struct nvidia *nvidia)
{
    if (nvidia->fd >= 0 &&
        (read_all(nvidia->fd, OUTPUT_LIMIT - nvidia->output.length, &nvidia->output) == 0 ||
         errno != EAGAIN))
        close_output(nvidia);
}

/* Also reaps what earlier runs have left behind. */
static bool has_ended(pid_t run, int *status)
{
    pid_t pid;
    do
        pid = waitpid(-1, status, WNOHANG);
    while (pid > 0 && pid != run);
    return pid == run;
}

static void follow(struct nvidia *nvidia)
{
    int status;
    bool ended = has_ended(nvidia->pid, &status);
    drain(nvidia);
    if (ended) {
        nvidia->pid = 0;
        close_output(nvidia);
        take_answer(nvidia, status);
    } else if (ms_until(nvidia->due_ms) == 0) {
        kill(-nvidia->pid, SIGKILL);
        note_failure(nvidia, "does not answer");
        nvidia->due_ms = NEVER; /* until it has died: in a hung driver they would pile up */
    }
}

void nvidia_advance(struct nvidia *nvidia)
{
    if (nvidia->pid > 0)
        follow(nvidia);
    if (nvidia->pid == 0 && ms_until(nvidia->due_ms) == 0)
        start(nvidia);
}

void nvidia_close(struct nvidia *nvidia)
{
    if (nvidia->pid > 0)
        kill(-nvidia->pid, SIGKILL);
    close_output(nvidia);
    buffer_free(&nvidia->output);
}
