/* replay TARGET FILE...: runs a target on saved inputs, with any compiler. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "tests/fuzz/targets.h"

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        struct buffer file = {0};
        struct error err;
        if (file_read(AT_FDCWD, argv[i], SIZE_MAX, &file, &err) < 0) {
            fprintf(stderr, "%s\n", err.message);
            buffer_free(&file);
            return EXIT_FAILURE;
        }
        printf("%s: ", argv[i]);
        fflush(stdout); /* so that a crash has a name */
        puts(fuzz(argv[1], buffer_text(&file), file.length, true) ? "accepted" : "refused");
        buffer_free(&file);
    }
    return EXIT_SUCCESS;
}
