#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "meter/check.h"
#include "meter/options.h"
#include "meter/supervisor.h"
#include "meter/warn.h"

#define EXIT_USAGE 2

int main(int argc, char **argv)
{
    struct meter_options options;
    struct error err;
    if (meter_options_parse(argc, argv, &options, &err) < 0) {
        say("%s (see --help)", err.message);
        return EXIT_USAGE;
    }

    switch (options.action) {
    case METER_RUN:
        return supervise(&options);
    case METER_CHECK:
        print_check(&options);
        break;
    case METER_HELP:
        fputs(meter_usage, stdout);
        break;
    case METER_VERSION:
        puts(METER_NAME " " PACKAGE_VERSION);
        break;
    }
    if (ferror(stdout) || fclose(stdout) != 0) {
        say("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
