#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static void unpack(int directory, const struct input_part *part)
{
    const char *slash = strchr(part->name, '/');
    if (slash == part->name || slash != strrchr(part->name, '/') || strstr(part->name, ".."))
        return;
    if (slash) {
        char *folder = xstrndup(part->name, (size_t)(slash - part->name));
        mkdirat(directory, folder, S_IRWXU);
        free(folder);
    }
    int fd = openat(directory, part->name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (fd >= 0) {
        EXPECT(write_all(fd, part->bytes, part->length) == 0);
        close(fd);
    }
}

char *scratch_unpack(const struct input *input)
{
    const char *parent = getenv("TMPDIR");
    char *path = xasprintf("%s/glueq-fuzz-XXXXXX", parent ? parent : P_tmpdir);
    EXPECT(mkdtemp(path));
    int directory = open(path, O_RDONLY | O_DIRECTORY);
    EXPECT(directory >= 0);
    for (size_t i = 0; i < input->count; i++)
        unpack(directory, &input->parts[i]);
    close(directory);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void scratch_remove(char *path)
{
    EXPECT(nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS) == 0);
    free(path);
}
