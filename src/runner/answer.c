#include "runner/answer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define OUTPUT_LIMIT_GIB 2
#define SHOWN_ARGUMENTS_LENGTH 24
#define SHOWN_ERRORS_LENGTH 400

void answer_begin(struct answer *answer, struct command *command)
{
    *answer = (struct answer){
        .command = command,
        .lines = {.handle = command->on_line, .context = command->context},
        .copy_fd = -1,
    };
    command->answered = false;
    command->status = -1;
    command->errors[0] = command->problem.message[0] = '\0';
}

static void count_bytes(struct answer *answer, size_t length)
{
    answer->bytes += length;
    if (answer->bytes > (uint64_t)OUTPUT_LIMIT_GIB << 30 && !answer->too_long) {
        answer->too_long = answer->unreadable = true;
        error_set(&answer->command->problem, "more than the limit of %d GiB of output",
                  OUTPUT_LIMIT_GIB);
    }
}

void answer_add_output(struct answer *answer, char *bytes, size_t length)
{
    struct command *command = answer->command;
    count_bytes(answer, length);
    if (answer->copy_fd >= 0 && write_all(answer->copy_fd, bytes, length) < 0)
        answer->copy_errno = errno;
    if (answer->caching == CACHE_COLLECTING && answer->bytes > CACHE_LIMIT)
        answer->caching = CACHE_UNUSED;
    if (answer->caching == CACHE_COLLECTING)
        buffer_add(&answer->cached, bytes, length);
    if (answer->unreadable)
        return;
    int result = command->on_line
                     ? lines_feed(&answer->lines, bytes, length, &command->problem)
                     : command->on_bytes(command->context, bytes, length, &command->problem);
    answer->unreadable = result < 0;
}

void answer_add_errors(struct answer *answer, const char *bytes, size_t length)
{
    char *errors = answer->command->errors;
    count_bytes(answer, length);
    for (size_t i = 0; i < length && answer->errors_length + 1 < sizeof answer->command->errors;
         i++)
        if (bytes[i] != '\0')
            errors[answer->errors_length++] = bytes[i];
    errors[answer->errors_length] = '\0';
}

/* The program and the first arguments: enough to tell `qstat -Qf` from `qstat -f`. */
static void add_name(struct buffer *out, const char *const *argv)
{
    buffer_add_text(out, *argv++);
    for (size_t shown = 0; *argv; argv++) {
        shown += 1 + strlen(*argv);
        if (shown > SHOWN_ARGUMENTS_LENGTH) {
            buffer_add_text(out, " ...");
            return;
        }
        buffer_printf(out, " %s", *argv);
    }
}

static void add_stderr(struct buffer *out, const struct command *command)
{
    char errors[SHOWN_ERRORS_LENGTH], *cursor = errors;
    snprintf(errors, sizeof errors, "%.*s", SHOWN_ERRORS_LENGTH - 1, command->errors);
    const char *separator = ": ";
    for (char *line; (line = text_next_word(&cursor, "\r\n")); separator = "; ")
        buffer_printf(out, "%s%s", separator, text_trim(line));
}

/* Words the problem. The reader's complaint, if any, is in command->problem. */
static void conclude_badly(struct answer *answer, const char *what_happened)
{
    struct command *command = answer->command;
    struct buffer message = {0};
    add_name(&message, command->argv);
    if (what_happened)
        buffer_printf(&message, " %s", what_happened);
    if (answer->unreadable && (!what_happened || !command->errors[0]))
        buffer_printf(&message, ": %s", command->problem.message);
    if (!answer->too_long && command->errors[0]) {
        buffer_add_text(&message, what_happened ? "" : "; on stderr");
        add_stderr(&message, command);
    }
    error_set(&command->problem, "%s", message.bytes);
    buffer_free(&message);
    answer->concluded = true;
}

void answer_broken(struct answer *answer, const char *what_happened, ...)
{
    char text[256];
    va_list args;
    va_start(args, what_happened);
    vsnprintf(text, sizeof text, what_happened, args);
    va_end(args);
    /* After a refusal it was we who stopped the command. */
    conclude_badly(answer, answer->unreadable ? NULL : text);
}

static int read_to_end(struct answer *answer)
{
    struct command *command = answer->command;
    if (answer->lines.partial.length > 0)
        return fail(&command->problem, "the output is cut in the middle of line %zu: '%.80s'",
                    answer->lines.number + 1, answer->lines.partial.bytes);
    return command->on_end ? command->on_end(command->context, &command->problem) : 0;
}

void answer_exited(struct answer *answer, int status)
{
    struct command *command = answer->command;
    command->status = status;
    bool means_none = command->if_none && answer->bytes == answer->errors_length &&
                      (answer->caching == CACHE_LOADED ||
                       (status == 1 && strstr(command->errors, command->if_none)));
    if (!means_none && status != 0) {
        char text[64];
        snprintf(text, sizeof text, "exited with status %d", status);
        conclude_badly(answer, text);
    } else if (!means_none && (answer->unreadable || read_to_end(answer) < 0)) {
        answer->unreadable = true;
        conclude_badly(answer, NULL);
    } else {
        command->answered = answer->concluded = true;
    }
}

bool answer_is_fatal(const struct answer *answer)
{
    const struct command *command = answer->command;
    if (!answer->concluded || command->answered || command->need == COMMAND_OPTIONAL)
        return false;
    return command->need == COMMAND_REQUIRED || command->status <= 0;
}

void answer_free(struct answer *answer)
{
    lines_free(&answer->lines);
    buffer_free(&answer->cached);
}
