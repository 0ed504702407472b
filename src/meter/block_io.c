#include "meter/block_io.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/intern.h"
#include "base/text.h"
#include "meter/kernel.h"

#define DEVICE_LIMIT 4096

struct block_device {
    char number[24]; /* MAJOR:MINOR */
    struct block_io io, from_above;
};

static struct block_device *find_device(const struct block_devices *devices, const char *number)
{
    for (size_t i = 0; i < devices->count; i++)
        if (text_equal(devices->of[i].number, number))
            return &devices->of[i];
    return NULL;
}

static void add_amount(struct block_devices *devices, const char *number, enum block_figure figure,
                       const char *text)
{
    double amount = leading_count(text);
    devices->is_known[figure] &= is_known(amount);
    if (!(amount > 0))
        return;
    struct block_device *device = find_device(devices, number);
    if (!device && devices->count == DEVICE_LIMIT) {
        devices->is_known[figure] = false;
        return;
    }
    if (!device) {
        device = APPEND(devices->of, devices->count);
        snprintf(device->number, sizeof device->number, "%s", number);
    }
    device->io.of[figure] += amount;
}

/* 8:0 rbytes=N wbytes=N rios=N wios=N ... Some kernels end no line after a device without I/O. */
void parse_io_stat(char *text, struct block_devices *devices)
{
    static const char *const keys[BLOCK_FIGURE_COUNT] = {"rbytes=", "wbytes=", "rios=", "wios="};
    for (size_t i = 0; i < BLOCK_FIGURE_COUNT; i++)
        devices->is_known[i] = true;
    const char *number = "";
    for (const char *word; (word = text_next_word(&text, " \n"));) {
        if (!strchr(word, '='))
            number = word;
        for (enum block_figure i = 0; i < BLOCK_FIGURE_COUNT; i++)
            if (text_starts_with(word, keys[i]))
                add_amount(devices, number, i, word + strlen(keys[i]));
    }
}

/* 8:0 Read N. An idle cgroup still has its line "Total 0". */
void parse_blkio(char *text, enum block_figure read, struct block_devices *devices)
{
    devices->is_known[read] = devices->is_known[read + 1] = *text != '\0';
    for (char *line, *field[3]; (line = text_next_word(&text, "\n"));) {
        if (text_split(line, ' ', field, 3) < 3)
            continue;
        if (text_equal(field[1], "Read"))
            add_amount(devices, field[0], read, field[2]);
        else if (text_equal(field[1], "Write"))
            add_amount(devices, field[0], read + 1, field[2]);
    }
}

/* Adds the device with this directory in /sys. A partition's I/O is charged to its whole disk. */
static void add_disk(struct intern_table *numbers, const char *directory, struct buffer *scratch)
{
    char *path = xasprintf("%s/../slaves", directory);
    bool is_partition = stat(path, &(struct stat){0}) == 0;
    free(path);
    char *number =
        text_trim(kernel_read(scratch, "%s%s/dev", directory, is_partition ? "/.." : ""));
    if (*number)
        intern_add(numbers, number);
}

/* Adds the devices that this one lies directly on. */
static void add_lower(struct intern_table *numbers, const char *number, const char *sysroot,
                      struct buffer *scratch)
{
    char *slaves = xasprintf("%s/sys/dev/block/%s/slaves", sysroot, number);
    DIR *directory = opendir(slaves);
    for (const struct dirent *file; directory && (file = readdir(directory));) {
        char *lower = xasprintf("%s/%s", slaves, file->d_name);
        if (file->d_name[0] != '.')
            add_disk(numbers, lower, scratch);
        free(lower);
    }
    if (directory)
        closedir(directory);
    free(slaves);

    /* A loop device, such as a container's image, lies on the device of its file. */
    char *image = kernel_read(scratch, "%s/sys/dev/block/%s/loop/backing_file", sysroot, number);
    struct stat status;
    if (*image && stat(text_trim(image), &status) == 0) {
        char *lower = xasprintf("%s/sys/dev/block/%u:%u", sysroot, major(status.st_dev),
                                minor(status.st_dev));
        add_disk(numbers, lower, scratch);
        free(lower);
    }
}

/* Notes the device's I/O at the nearest ones beneath it that have any of their own. */
static void pass_down(struct block_devices *devices, const struct block_device *upper,
                      const char *sysroot, struct buffer *scratch)
{
    struct intern_table numbers = {0};
    intern_add(&numbers, upper->number);
    for (size_t i = 0; i < numbers.count; i++) {
        struct block_device *lower = i > 0 ? find_device(devices, numbers.items[i].text) : NULL;
        if (!lower)
            add_lower(&numbers, numbers.items[i].text, sysroot, scratch);
        for (size_t figure = 0; lower && figure < BLOCK_FIGURE_COUNT; figure++)
            lower->from_above.of[figure] += upper->io.of[figure];
    }
    intern_free(&numbers);
}

/* What a disk has beyond those above it came another way, as through a second partition. */
struct block_io block_io_total(struct block_devices *devices, const char *sysroot,
                               struct buffer *scratch)
{
    for (size_t i = 0; devices->count > 1 && i < devices->count; i++)
        pass_down(devices, &devices->of[i], sysroot, scratch);
    struct block_io total;
    for (size_t figure = 0; figure < BLOCK_FIGURE_COUNT; figure++) {
        total.of[figure] = devices->is_known[figure] ? 0 : ABSENT;
        for (size_t i = 0; i < devices->count; i++)
            total.of[figure] +=
                larger(devices->of[i].io.of[figure] - devices->of[i].from_above.of[figure], 0);
    }
    return total;
}
