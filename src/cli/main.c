#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/arguments.h"
#include "pipeline/plugin_site.h"

/* A file that we open must not take the place of a closed standard stream.
 * Writes to the stand-in fail, as they would have. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            exit(EXIT_FAILED);
}

static enum exit_status run(const struct arguments *arguments, struct invocation *call)
{
    enum exit_status status = arguments_configure(arguments, call);
    if (status != EXIT_DONE)
        return status;
    if (!cli_value(call, "plugin"))
        plugin_site_share_vos(call->config, &call->warnings);
    return call->command->run(call);
}

static enum exit_status dispatch(char **argv, struct invocation *call)
{
    struct arguments arguments = {0};
    if (arguments_parse(argv, &arguments, call) < 0)
        return EXIT_USAGE;
    if (arguments.values[OPTION_VERSION])
        buffer_add_text(&call->out, PACKAGE_STRING "\n");
    else if (arguments.values[OPTION_HELP] && arguments.command_named)
        help_for_command(&call->out, call->command);
    else if (arguments.values[OPTION_HELP])
        help_for_program(&call->out);
    else
        return run(&arguments, call);
    return EXIT_DONE;
}

/* Some file systems tell of a failed write only at the close. */
static bool write_output(const struct buffer *out)
{
    if (fflush(stdout) == 0 && !ferror(stdout) &&
        write_all(STDOUT_FILENO, out->bytes, out->length) == 0 && close(STDOUT_FILENO) == 0)
        return true;
    cli_complain("cannot write the output: ", strerror(errno));
    return false;
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* glibc would raise this as it goes, and then keep the old copy of each large array that grows.
     */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);

    struct invocation call = {0};
    enum exit_status status = dispatch(argv + (argc > 0), &call);
    for (size_t i = 0; i < call.warnings.count; i++)
        cli_complain("warning: ", call.warnings.messages[i]);
    if ((status == EXIT_DONE || call.print_on_failure) && !write_output(&call.out))
        status = EXIT_FAILED;
    if (status != EXIT_DONE && call.error.message[0])
        cli_complain("", call.error.message);

    buffer_free(&call.out);
    warnings_free(&call.warnings);
    config_free(call.config);
    free(call.operands);
    return (int)status;
}
